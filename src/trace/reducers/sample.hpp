#pragma once

#include <vector>

#include "trace/reducers/rule.hpp"

namespace sennit::trace {

/// A short stretch of a body, as a function of the partial result before it and of some data.
struct Update {
  /// Const, Index and Apply. The Index instructions are the inputs, and the partial result's are
  /// the first instructions.
  ir::Kernel code;
  Parts results;

  bool operator==(const Update&) const = default;
};

/// Whether `update(a)` is `join(a, update(identity))` on sample values, so that the partial results
/// may start anywhere and be joined later. An update that only compares and selects depends on
/// nothing but the order of its inputs, so a few samples of each stand for all.
bool follows_on_samples(const Update& update, const Rule& rule);

}  // namespace sennit::trace
