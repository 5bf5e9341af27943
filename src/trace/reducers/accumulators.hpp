#pragma once

#include <vector>

#include "trace/ir_names.hpp"

namespace sennit::trace {

/// The accumulators of one reducing loop: a kernel's own, or those of a nested reduction.
struct Accumulators {
  std::vector<ir::Reduction> parts;
  /// For each part, its Accumulator instruction, or its array with a partial result for each lane.
  std::vector<Id> variables;
  // The For and the End of a nested reduction.
  Id loop = none;
  Id end = none;

  [[nodiscard]] bool is_nested() const { return loop != none; }
};

}  // namespace sennit::trace
