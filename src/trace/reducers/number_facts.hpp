#pragma once

#include <span>
#include <vector>

#include "trace/ir_names.hpp"

namespace sennit::trace {

/// What the check of a reduction takes a host number to be: a constant, or else equal to an earlier
/// number. One body serves every call whose numbers bear these out.
struct NumberFact {
  std::size_t same_as = 0;
  bool is_constant = false;
  Bits value = 0;
};

/// Only 0, 1 and a type's limits are taken as constants, since other numbers tend to change.
std::vector<NumberFact> facts_about(const ir::Kernel& raw, std::span<const Bits> numbers);
bool facts_hold(std::span<const NumberFact> facts, std::span<const Bits> numbers);

}  // namespace sennit::trace
