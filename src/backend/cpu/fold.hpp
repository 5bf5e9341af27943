#pragma once

#include <cstdint>

#include "ir/types.hpp"

namespace sennit::backend::cpu {

/// Combines `count` totals, each at the start of its word, into the first, by the tree that
/// ir/reduction.hpp fixes. Any aligned run of 2^k of them may be folded beforehand.
using Fold = void (*)(std::uint64_t* totals, int count);

Fold fold_for(ir::Reduction reduction);

}  // namespace sennit::backend::cpu
