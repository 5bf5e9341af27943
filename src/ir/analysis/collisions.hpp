// Dependence testing: which iterations of one loop may touch an element that another writes.
#pragma once

#include "ir/analysis/loop_facts.hpp"

namespace sennit::ir {

/// Of the writes through one view. Each mask has a bit for each dimension of the range.
struct Collision {
  Id write = none;  // the first pair of accesses that may collide
  Id other = none;
  Bits view = 0;           // of `write`
  unsigned carried = 0;    // where the indices of two colliding iterations may first differ
  unsigned differing = 0;  // where they may differ at all
};

struct Collisions {
  std::vector<Collision> found;
  /// Views in which stores may meet, but where it does not matter which is left.
  std::vector<Bits> contended;
};

/// What may be taken for granted.
struct Premises {
  bool any_store_may_be_left = false;  // as on a GPU
  bool row_starts_rise = false;  // the views of `row_start_loads` never fall, and are not negative
  bool totals_rise = false;      // no value of `increments_of_totals` is negative
};

/// A quick test by footprints. If it is false, `find_collisions` would find nothing.
bool may_collide(std::span<const Access> accesses, const Box& range);

/// Two atomics do not collide.
Collisions find_collisions(const LoopFacts& facts, std::span<const Access> accesses,
                           const Premises& premises);

/// Whether two passes of an inner loop may collide, in a view or a local array.
bool passes_collide(const LoopFacts& facts, Id loop);

/// The loads from read-only lists of integers that give the bounds of serial or inner loops.
std::vector<Id> row_start_loads(const LoopFacts& facts);

/// For a scan whose totals are integers that change only by addition: each Assign to one, with
/// what it adds. Otherwise empty.
std::vector<std::pair<Id, Id>> increments_of_totals(const LoopFacts& facts);

}  // namespace sennit::ir
