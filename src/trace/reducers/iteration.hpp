// Symbolic execution of a reducing loop's body.
#pragma once

#include <span>
#include <vector>

#include "trace/reducers/accumulators.hpp"
#include "trace/reducers/number_facts.hpp"
#include "trace/reducers/value_graph.hpp"

namespace sennit::trace {

/// An operand of a comparison, a Min or a Max; or a value assigned to an accumulator.
struct OperandUse {
  ir::Id instr;
  int position;
  ir::Id node;
  ir::Id other;  // the node that it is compared with, or the accumulator's Start
};

struct Iteration {
  ValueGraph graph;
  std::vector<ir::Id> starts, ends;  // each accumulator's first and last value
  /// Each depends on all that decides a store, an atomic, a print or a check.
  std::vector<ir::Id> effects;
  std::vector<OperandUse> uses;
  ir::Id counter = ir::none;  // the loop's index, if it has just one
};

/// `kernel` is a raw trace or proper IR. `facts` may be empty.
Iteration execute_iteration(const ir::Kernel& kernel, const Accumulators& accumulators,
                            std::span<const NumberFact> facts);

}  // namespace sennit::trace
