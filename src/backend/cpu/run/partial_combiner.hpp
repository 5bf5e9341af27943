#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/kernel_abi.hpp"

namespace sennit::backend::cpu {

/// Combines totals of a kernel's reductions, each at the start of its word.
class PartialCombiner {
 public:
  explicit PartialCombiner(const ir::Kernel& kernel);

  /// Folds `count` totals of each reduction r, from `totals[r * stride]` on, into the first, by the
  /// tree that ir/reduction.hpp fixes. Any aligned run of 2^k of them may be folded beforehand.
  void fold(std::uint64_t* totals, int count, std::size_t stride, JoinFunction join) const;

 private:
  using Fold = void (*)(std::uint64_t* totals, int count);

  std::vector<Fold> folds_;  // null for a Custom one
};

}  // namespace sennit::backend::cpu
