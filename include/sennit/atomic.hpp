// In a body: updates of an element, such as `a(k)`, or of a Variable, that any iterations may
// share.
#pragma once

#include "sennit/complex.hpp"
#include "sennit/detail/dual_math.hpp"
#include "sennit/detail/plain_atomic.hpp"

namespace sennit {
namespace detail {

template <Element T>
Val<T>& target_of(Val<T>& element) {
  return element;
}
template <Element T>
Val<T>& target_of(ValPointer<Val<T>> element) {
  return *element;
}
template <Element T>
Dual<T>& target_of(Dual<T>& element) {
  return element;
}
template <Element T>
Dual<T>& target_of(DualPointer<Dual<T>, T> element) {
  return *element;
}
template <Element T>
Dual<T>& target_of(const Variable<T>& variable) {
  return variable();
}
/// In a plain body, any number will do, such as a member of a struct.
template <Element T>
  requires(!std::is_const_v<T>)
Dual<T>& target_of(T& number) {
  require_plain_body("an atomic is applied to a host number");
  return reinterpret_cast<Dual<T>&>(number);
}
template <Element T>
Dual<T>& target_of(T* number) {
  return target_of(*number);
}

template <class X>
concept AtomicTarget = requires(X& x) { target_of(x); };

template <AtomicOp Op, class T, class X, class Expected>
Val<T> atomic(Val<T>& element, const X& value, const Expected& expected) {
  static_assert(Op < AtomicOp::And || Op > AtomicOp::Xor || std::is_integral_v<T>,
                "a bitwise atomic works on integers");
  return {Adopt{}, trace_atomic(Op, Inside::of(element), operand(value), operand(expected))};
}

template <AtomicOp Op, class T, PlainOperands X, PlainOperands Expected>
Dual<T> atomic(Dual<T>& element, const X& value, const Expected& expected) {
  if (!in_plain_body())
    return {Adopt{}, atomic<Op>(static_cast<Val<T>&>(element), value, expected)};
  return Dual<T>(plain_atomic<Op>(element.plain(), static_cast<T>(plain_value(value)),
                                  static_cast<T>(plain_value(expected))));
}

}  // namespace detail

// Each `atomic_fetch_` form returns what the element held before.
#define SENNIT_ATOMIC(name, op)                                                           \
  template <detail::AtomicTarget Target, detail::AnyOperand X>                            \
  auto atomic_fetch_##name(Target&& target, const X& value) {                             \
    return detail::atomic<detail::AtomicOp::op>(detail::target_of(target), value, value); \
  }                                                                                       \
  template <detail::AtomicTarget Target, detail::AnyOperand X>                            \
  void atomic_##name(Target&& target, const X& value) {                                   \
    atomic_fetch_##name(target, value);                                                   \
  }

SENNIT_ATOMIC(add, Add)
SENNIT_ATOMIC(min, Min)
SENNIT_ATOMIC(max, Max)
SENNIT_ATOMIC(and, And)
SENNIT_ATOMIC(or, Or)
SENNIT_ATOMIC(xor, Xor)
#undef SENNIT_ATOMIC

template <detail::AtomicTarget Target, detail::AnyOperand X>
auto atomic_fetch_sub(Target&& target, const X& value) {
  return atomic_fetch_add(target, -decltype(atomic_fetch_add(target, value))(value));
}

template <detail::AtomicTarget Target, detail::AnyOperand X>
void atomic_sub(Target&& target, const X& value) {
  atomic_fetch_sub(target, value);
}

/// Each part is added on its own.
template <detail::Complex C, detail::RealOrComplex X>
void atomic_add(Val<C>& element, const X& value) {
  atomic_add(element.real(), detail::real_part(value));
  atomic_add(element.imag(), detail::imaginary_part(value));
}

template <detail::Complex C, detail::RealOrComplex X>
void atomic_add(detail::Dual<C>& element, const X& value) {
  atomic_add(element.real(), detail::real_part(value));
  atomic_add(element.imag(), detail::imaginary_part(value));
}

template <detail::AtomicTarget Target, detail::AnyOperand X>
auto atomic_exchange(Target&& target, const X& value) {
  return detail::atomic<detail::AtomicOp::Exchange>(detail::target_of(target), value, value);
}

template <detail::AtomicTarget Target, detail::AnyOperand X>
void atomic_store(Target&& target, const X& value) {
  atomic_exchange(target, value);
}

/// Stores `desired` if the element has the bits of `expected`. Returns what it held before.
template <detail::AtomicTarget Target, detail::AnyOperand Expected, detail::AnyOperand X>
auto atomic_compare_exchange(Target&& target, const Expected& expected, const X& desired) {
  return detail::atomic<detail::AtomicOp::CompareExchange>(detail::target_of(target), desired,
                                                           expected);
}

template <detail::AtomicTarget Target>
auto atomic_load(Target&& target) {
  return detail::atomic<detail::AtomicOp::Load>(detail::target_of(target), 0, 0);
}

}  // namespace sennit
