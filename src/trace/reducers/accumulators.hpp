#pragma once

#include <vector>

#include "ir/kernel.hpp"

namespace sennit::trace {

/// The accumulators of one reducing loop: a kernel's own, or those of a nested reduction.
struct Accumulators {
  std::vector<ir::Reduction> parts;
  /// For each part, its Accumulator instruction, or its array with a partial result for each lane.
  std::vector<ir::Id> variables;
  // The For and the End of a nested reduction.
  ir::Id loop = ir::none;
  ir::Id end = ir::none;

  [[nodiscard]] bool is_nested() const { return loop != ir::none; }
};

}  // namespace sennit::trace
