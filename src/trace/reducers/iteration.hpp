// Symbolic execution of a reducing loop's body, and what it shows about each reducer.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "trace/reducers/accumulators.hpp"
#include "trace/reducers/number_facts.hpp"
#include "trace/reducers/rule.hpp"
#include "trace/reducers/value_graph.hpp"

namespace sennit::trace {

/// An operand of a comparison, a Min or a Max; or a value assigned to an accumulator.
struct OperandUse {
  Id instr;
  int position;
  Id node;
  Id other;  // the node that it is compared with, or the accumulator's Start
};

struct Iteration {
  ValueGraph graph;
  std::vector<Id> starts, ends;  // each accumulator's first and last value
  /// Each depends on all that decides a store, an atomic, a print or a check.
  std::vector<Id> effects;
  std::vector<OperandUse> uses;
  Id counter = none;  // the loop's index, if it has just one
};

/// `kernel` is a raw trace or proper IR. `facts` may be empty.
Iteration execute_iteration(const ir::Kernel& kernel, const Accumulators& accumulators,
                            std::span<const NumberFact> facts);

/// The rule by which partial results of the built-in reducer at `parts[first]` combine into the
/// serial loop's result. None if the body does not use the reducer's operation.
/// A scan runs in order where it must, so there an integer sum may go through floats, and a
/// minimum or maximum may start afresh where the data says so.
std::optional<Rule> find_rule(const Iteration& iteration, std::span<const ir::Reduction> parts,
                              std::size_t first, bool in_scan);

/// Whether every location that reaches accumulator `part` is the loop's index.
bool locates_by_index(const Iteration& iteration, std::size_t part);

}  // namespace sennit::trace
