// Proofs that a check cannot fail. Intervals settle the usual case, and isl the rest.
#pragma once

#include "ir/analysis/loop_facts.hpp"

namespace sennit::ir {

/// A number, or else an instruction's value.
struct Extent {
  std::int64_t number = 0;
  Id value = none;
};

/// What holds of an index whenever an iteration uses it.
struct IndexProof {
  bool is_not_negative = false;
  bool is_below_extent = false;
  bool reaches_start = false;  // if it is counted from the end: it is no less than minus the extent
};

/// Of `index`, as instruction `at` finds it.
IndexProof prove_index(const LoopFacts& facts, Id at, Id index, Extent extent);

/// Whether `condition` is true whenever an iteration gets to instruction `at`.
bool prove_true(const LoopFacts& facts, Id at, Id condition);

}  // namespace sennit::ir
