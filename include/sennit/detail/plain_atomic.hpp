// Atomics in a plain body.
#pragma once

#include "sennit/detail/plain_access.hpp"

namespace sennit::detail {

template <AtomicOp Op, class T>
T updated(T old, T value) {
  if constexpr (Op == AtomicOp::Add) {
    return static_cast<T>(old + value);
  } else if constexpr (Op == AtomicOp::Min) {
    return value < old ? value : old;
  } else if constexpr (Op == AtomicOp::Max) {
    return old < value ? value : old;
  } else if constexpr (Op == AtomicOp::And) {
    return old & value;
  } else if constexpr (Op == AtomicOp::Or) {
    return old | value;
  } else if constexpr (Op == AtomicOp::Xor) {
    return old ^ value;
  } else {
    return value;
  }
}

#ifdef __SENNIT__
/// As one instruction, for sennit-c++ to translate.
template <AtomicOp Op, class T>
T lifted_atomic(T* target, T value) {
  constexpr int order = __ATOMIC_RELAXED;
  if constexpr (Op == AtomicOp::Add) return __atomic_fetch_add(target, value, order);
  if constexpr (Op == AtomicOp::Min) return __atomic_fetch_min(target, value, order);
  if constexpr (Op == AtomicOp::Max) return __atomic_fetch_max(target, value, order);
  if constexpr (Op == AtomicOp::And) return __atomic_fetch_and(target, value, order);
  if constexpr (Op == AtomicOp::Or) return __atomic_fetch_or(target, value, order);
  if constexpr (Op == AtomicOp::Xor) return __atomic_fetch_xor(target, value, order);
  __atomic_exchange(target, &value, &value, order);
  return value;
}
#endif

/// Returns what `target` held.
template <AtomicOp Op, class T>
T plain_atomic(T& target, T value, T expected) {
#ifdef __SENNIT__
  if constexpr (Op <= AtomicOp::Exchange && !Half<T> && !std::is_same_v<T, bool>) {
    if (sennit_is_lifted()) return lifted_atomic<Op>(&target, value);
  }
#endif
  constexpr int order = __ATOMIC_RELAXED;
  if constexpr (Op == AtomicOp::CompareExchange) {
    __atomic_compare_exchange(&target, &expected, &value, false, order, order);
    return expected;
  } else if constexpr (Op == AtomicOp::Add && std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return __atomic_fetch_add(&target, value, order);
  } else {
    T old;
    __atomic_load(&target, &old, order);
    if constexpr (Op != AtomicOp::Load) {
      T next;
      do {
        next = updated<Op>(old, value);
      } while (!__atomic_compare_exchange(&target, &old, &next, true, order, order));
    }
    return old;
  }
}

}  // namespace sennit::detail
