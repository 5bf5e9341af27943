#include "backend/cpu/fold.hpp"

#include <algorithm>
#include <cstring>

namespace sennit::backend::cpu {
namespace {

using ir::Combine;

template <class T, Combine How>
T combine(T a, T b) {
  if constexpr (How == Combine::Min) {
    return std::min(a, b);
  } else if constexpr (How == Combine::Max) {
    return std::max(a, b);
  } else if constexpr (std::is_floating_point_v<T>) {
    return How == Combine::Sum ? a + b : a * b;
  } else {
    const ir::Bits x = ir::to_bits(a);
    const ir::Bits y = ir::to_bits(b);
    return ir::from_bits<T>(How == Combine::Sum ? x + y : x * y);
  }
}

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
void fold(std::uint64_t* totals, int count) {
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

Fold fold_for(ir::Reduction reduction) {
  return ir::with_type(reduction.type, [&]<class T>(T) -> Fold {
    switch (reduction.combine) {
      case Combine::Sum: return fold<T, Combine::Sum>;
      case Combine::Prod: return fold<T, Combine::Prod>;
      case Combine::Min: return fold<T, Combine::Min>;
      case Combine::Max: break;
    }
    return fold<T, Combine::Max>;
  });
}

}  // namespace sennit::backend::cpu
