// Recognises `y[k] += v` and its kin: a load and a store that only combine a value into an element.
#pragma once

#include "ir/analysis/loop_facts.hpp"

namespace sennit::ir {

struct Update {
  struct Term {
    Id value = none;
    Id factor = none;  // if the product was contracted into the sum
    bool is_subtracted = false;
  };

  Id load = none;
  Id store = none;
  Id place = none;  // where it takes effect: the store, or the If of `if (v > y[k]) y[k] = v`
  AtomicOp op = AtomicOp::Add;
  std::vector<Term> terms;  // in the order in which they are combined
};

/// Empty unless all that the loop does with the elements of this view is to update them.
std::vector<Update> find_updates(const LoopFacts& facts, std::span<const Access> accesses,
                                 Bits view);

}  // namespace sennit::ir
