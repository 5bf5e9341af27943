#include "backend/cpu/run/partial_combiner.hpp"

#include <cstring>

#include "backend/cpu/run/combine.hpp"

namespace sennit::backend::cpu {
namespace {

using ir::Combine;

/// Folds each run of `Run` totals, a power of two, in registers.
template <class T, Combine How, int Run>
T fold_run(const std::uint64_t* totals, int count) {
  if constexpr (Run == 1) {
    T value;
    std::memcpy(&value, totals, sizeof value);
    return value;
  } else {
    constexpr int half = Run / 2;
    const T first = fold_run<T, How, half>(totals, count);
    if (count <= half) return first;
    return combine<T, How>(first, fold_run<T, How, half>(totals + half, count - half));
  }
}

template <class T, Combine How>
void fold_all(std::uint64_t* totals, int count) {
  constexpr int run = 8;
  while (count > 1) {
    int kept = 0;
    for (int k = 0; k < count; k += run) {
      const T value = fold_run<T, How, run>(totals + k, count - k);
      std::memcpy(totals + kept++, &value, sizeof value);
    }
    count = kept;
  }
}

}  // namespace

PartialCombiner::PartialCombiner(const ir::Kernel& kernel) {
  for (const ir::Reduction reduction : kernel.reductions) {
    folds_.push_back(nullptr);
    with_combiner(reduction, [&]<class T, Combine How>() { folds_.back() = fold_all<T, How>; });
  }
}

void PartialCombiner::fold(std::uint64_t* totals, int count, std::size_t stride,
                           JoinFunction join) const {
  for (std::size_t r = 0; r < folds_.size(); ++r) {
    if (folds_[r]) folds_[r](totals + r * stride, count);
  }
  for (std::int64_t apart = 1; join && apart < count; apart *= 2) {
    for (std::int64_t k = 0; k + apart < count; k += 2 * apart)
      join(totals + k, totals + k + apart, stride);
  }
}

}  // namespace sennit::backend::cpu
