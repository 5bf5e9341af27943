#pragma once

#include <set>
#include <vector>

#include "trace/reducers/rule.hpp"
#include "trace/reducers/value_graph.hpp"

namespace sennit::trace {

/// A short stretch of a body, as a function of the partial result before it and of some data.
struct Update {
  /// Const, Index and Apply. The Index instructions are the inputs, and the partial result's are
  /// the first instructions.
  ir::Kernel code;
  Parts results;

  bool operator==(const Update&) const = default;
};

/// Fills in `values`, by instruction. Those of the Index instructions are given.
void run_straight_line(const ir::Kernel& code, std::vector<Bits>& values);

/// Whether `update(a)` is `join(a, update(identity))` on sample values, so that the partial results
/// may start anywhere and be joined later. An update that only compares and selects depends on
/// nothing but the order of its inputs, so a few samples of each stand for all.
bool follows_on_samples(const Update& update, const Rule& rule);

/// The code that computes `after` from `before`, through the nodes `between`. What does not depend
/// on an accumulator becomes an input, unless it only compares or selects among other inputs.
/// `before` is empty if `after` depends on no accumulator.
Update cut_update(const ValueGraph& graph, const Rule& rule, const Parts& before,
                  const std::set<Id>& between, const Parts& after);

}  // namespace sennit::trace
