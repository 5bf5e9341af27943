#pragma once

#include <optional>

#include "trace/reducers/iteration.hpp"
#include "trace/reducers/rule.hpp"

namespace sennit::trace {

/// The rule by which partial results of the built-in reducer at `parts[first]` combine into the
/// serial loop's result. None if the body does not use the reducer's operation.
/// A scan runs in order where it must, so there an integer sum may go through floats, and a
/// minimum or maximum may start afresh where the data says so.
std::optional<Rule> find_rule(const Iteration& iteration, std::span<const ir::Reduction> parts,
                              std::size_t first, bool in_scan);

/// Whether every location that reaches accumulator `part` is the loop's index.
bool locates_by_index(const Iteration& iteration, std::size_t part);

}  // namespace sennit::trace
