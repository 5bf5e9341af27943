// Operators on Val, Scalar and Variable. A result is a Val if any operand is, else a Scalar.
#pragma once

#include <concepts>

#include "sennit/detail/operands.hpp"
#include "sennit/scalar.hpp"
#include "sennit/val.hpp"

namespace sennit {

#define SENNIT_OPERATOR(symbol, compound, name, Accepted, ...)        \
  template <detail::Accepted A, detail::Accepted B>                   \
    requires detail::Operands<A, B>                                   \
  auto operator symbol(const A& a, const B& b) {                      \
    return detail::apply_op<__VA_ARGS__>(detail::Op::name, a, b);     \
  }                                                                   \
  template <detail::Element T, detail::Accepted B>                    \
  Val<T>& operator compound(Val<T>& a, const B & b) {                 \
    return a = a symbol b;                                            \
  }                                                                   \
  template <detail::HostNumber A, detail::Operands B>                 \
  A& operator compound(A & a, const B & b) {                          \
    return a = static_cast<A>(b); /* fails to compile, with advice */ \
  }                                                                   \
  template <detail::Element T, detail::Untraced B>                    \
  void operator compound(const Variable<T>& a, const B& b) {          \
    a.set(a symbol b);                                                \
  }

SENNIT_OPERATOR(+, +=, Add, AnyOperand, detail::Promoted<A, B>)
SENNIT_OPERATOR(-, -=, Sub, AnyOperand, detail::Promoted<A, B>)
SENNIT_OPERATOR(*, *=, Mul, AnyOperand, detail::Promoted<A, B>)
SENNIT_OPERATOR(/, /=, Div, AnyOperand, detail::Promoted<A, B>)
SENNIT_OPERATOR(%, %=, Mod, IntegerOperand, detail::Promoted<A, B>)
SENNIT_OPERATOR(&, &=, And, IntegerOperand, detail::Bitwise<A, B>)
SENNIT_OPERATOR(|, |=, Or, IntegerOperand, detail::Bitwise<A, B>)
SENNIT_OPERATOR(^, ^=, Xor, IntegerOperand, detail::Bitwise<A, B>)
SENNIT_OPERATOR(<<, <<=, Shl, IntegerOperand, detail::Promoted<A>)
SENNIT_OPERATOR(>>, >>=, Shr, IntegerOperand, detail::Promoted<A>)
#undef SENNIT_OPERATOR

#define SENNIT_COMPARISON(symbol, name)                                            \
  template <class A, class B>                                                      \
    requires detail::Operands<A, B>                                                \
  auto operator symbol(const A& a, const B& b) {                                   \
    return detail::apply_op<detail::Promoted<A, B>, bool>(detail::Op::name, a, b); \
  }

SENNIT_COMPARISON(==, Eq)
SENNIT_COMPARISON(!=, Ne)
SENNIT_COMPARISON(<, Lt)
SENNIT_COMPARISON(<=, Le)
SENNIT_COMPARISON(>, Gt)
SENNIT_COMPARISON(>=, Ge)
#undef SENNIT_COMPARISON

template <detail::Operands A>
auto operator+(const A& a) {
  return detail::apply_op<detail::Promoted<A>>(detail::Op::Cast, a);
}

template <detail::Operands A>
auto operator-(const A& a) {
  return detail::apply_op<detail::Promoted<A>>(detail::Op::Neg, a);
}

template <detail::Operands A>
  requires detail::IntegerOperand<A>
auto operator~(const A& a) {
  return detail::apply_op<detail::Promoted<A>>(detail::Op::Not, a);
}

template <detail::Operands A>
auto operator!(const A& a) {
  return detail::apply_op<bool>(detail::Op::Not, a);
}

/// For Scalars only, whose operands guard nothing.
template <class A, class B>
  requires(detail::Operands<A, B> && !detail::PlainOperands<A, B>)
auto operator&&(const A& a, const B& b) {
  static_assert(!detail::Traced<A> && !detail::Traced<B>,
                "&& cannot short-circuit on a Val: write a & b, or and_then(a, lambda) to guard an "
                "access. Compare an integer with 0 first");
  return detail::apply_op<bool>(detail::Op::And, a, b);
}

template <class A, class B>
  requires(detail::Operands<A, B> && !detail::PlainOperands<A, B>)
auto operator||(const A& a, const B& b) {
  static_assert(!detail::Traced<A> && !detail::Traced<B>,
                "|| cannot short-circuit on a Val: write a | b, or or_else(a, lambda) to guard an "
                "access");
  return detail::apply_op<bool>(detail::Op::Or, a, b);
}

/// Floating to integer saturates, and NaN gives 0.
template <detail::Element T, detail::Operands A>
auto cast(const A& a) {
  return detail::apply_op<T>(detail::Op::Cast, a);
}

/// For templates that serve host numbers too.
template <detail::Floating T, detail::HostNumber A>
constexpr T cast(A a) {
  return static_cast<T>(a);
}

/// `condition ? a : b`, with both arms evaluated.
template <class C, class A, class B>
  requires detail::Operands<C, A, B>
auto select(const C& condition, const A& a, const B& b) {
  return detail::apply_op<detail::Common<A, B>>(detail::Op::Select, condition, a, b);
}

template <detail::HostNumber A, detail::HostNumber B>
constexpr auto select(bool condition, A a, B b) {
  return condition ? a : b;
}

}  // namespace sennit
