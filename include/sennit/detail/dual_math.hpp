// Operators and maths functions whose operands are all Duals or host numbers. Each is more
// specialised than its twin for Vals, and than those of std.
#pragma once

#include <limits>
#include <type_traits>

#include "sennit/complex.hpp"
#include "sennit/detail/dual.hpp"

// The plain form is compiled for traced bodies too, where these would be false alarms.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wbool-operation"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wdouble-promotion"
#pragma GCC diagnostic ignored "-Wint-in-bool-context"
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wsign-conversion"

namespace sennit {
namespace detail {

/// The type in which <cmath> works on these.
template <class... X>
using PlainReal = decltype((
    std::conditional_t<Half<X>, float, std::conditional_t<Floating<X>, X, double>>{} + ...));

template <class... X>
using PlainCommon = typename CommonType<X...>::type;

template <class T, class X>
T saturated(X x) {
  if constexpr (Floating<X> && std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    using Limits = std::numeric_limits<T>;
    const PlainReal<X> wide = x;
    if (wide != wide) return 0;
    if (wide <= static_cast<PlainReal<X>>(Limits::min())) return Limits::min();
    if (wide >= static_cast<PlainReal<X>>(Limits::max())) return Limits::max();
  }
  return static_cast<T>(x);
}

}  // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, operators and lambdas
#define SENNIT_DUAL(function, plain, ...)                                                       \
  {                                                                                             \
    return detail::either([](const auto&... x) { return function(x...); }, plain, __VA_ARGS__); \
  }
#define SENNIT_DUAL_1(function, plain)                                     \
  template <class T, class P>                                              \
  [[gnu::always_inline]] inline auto function(const detail::Dual<T, P>& a) \
      SENNIT_DUAL(function, plain, a)
#define SENNIT_DUAL_2(function, plain)                                                     \
  template <class T, class P, detail::DualOperand B>                                       \
  [[gnu::always_inline]] inline auto function(const detail::Dual<T, P>& a, const B& b)     \
      SENNIT_DUAL(function, plain, a, b) template <detail::HostValued A, class T, class P> \
      [[gnu::always_inline]] inline auto function(const A& a, const detail::Dual<T, P>& b) \
          SENNIT_DUAL(function, plain, a, b)
#define SENNIT_DUAL_3(function, plain)                                                           \
  template <class T, class P, detail::DualOperand B, detail::DualOperand C>                      \
  auto function(const detail::Dual<T, P>& a, const B& b, const C& c)                             \
      SENNIT_DUAL(function, plain, a, b,                                                         \
                  c) template <detail::HostValued A, class T, class P, detail::DualOperand C>    \
      auto function(const A& a, const detail::Dual<T, P>& b, const C& c)                         \
          SENNIT_DUAL(function, plain, a, b,                                                     \
                      c) template <detail::HostValued A, detail::HostValued B, class T, class P> \
          auto function(const A& a, const B& b, const detail::Dual<T, P>& c)                     \
              SENNIT_DUAL(function, plain, a, b, c)

#define SENNIT_DUAL_PREFIX(symbol) \
  SENNIT_DUAL_1(operator symbol, [](auto x) -> decltype(symbol x) { return symbol x; })
#define SENNIT_DUAL_INFIX(symbol) \
  SENNIT_DUAL_2(operator symbol, [](auto x, auto y) -> decltype(x symbol y) { return x symbol y; })
#define SENNIT_DUAL_ARITHMETIC(symbol, compound)                                             \
  SENNIT_DUAL_INFIX(symbol)                                                                  \
  template <class T, class P, class B>                                                       \
    requires requires(Val<T>& a, const B& b) { a compound detail::traced_value(b); }         \
  [[gnu::always_inline]] inline detail::Dual<T, P>& operator compound(detail::Dual<T, P>& a, \
                                                                      const B & b) {         \
    if constexpr (requires { a.plain() symbol detail::plain_value(b); }) {                   \
      if (detail::in_plain_body()) return a = a.plain() symbol detail::plain_value(b);       \
    } else if constexpr (requires { a.plain() compound detail::plain_value(b); }) {          \
      if (detail::in_plain_body()) return a.plain() compound detail::plain_value(b), a;      \
    }                                                                                        \
    static_cast<Val<T>&>(a) compound detail::traced_value(b);                                \
    return a;                                                                                \
  }                                                                                          \
  template <detail::HostValued A, class T, class P>                                          \
  [[gnu::always_inline]] inline A& operator compound(A & a, const detail::Dual<T, P>& b) {   \
    const P value = b;                                                                       \
    if constexpr (detail::Half<A>) {                                                         \
      return a = static_cast<A>(a symbol value);                                             \
    } else {                                                                                 \
      return a compound value;                                                               \
    }                                                                                        \
  }

// The compiler's own names for <cmath>, which is too large to include for every user.
#define SENNIT_BUILT_IN(function, Real, ...)           \
  if constexpr (std::is_same_v<Real, float>) {         \
    return __builtin_##function##f(__VA_ARGS__);       \
  } else if constexpr (std::is_same_v<Real, double>) { \
    return __builtin_##function(__VA_ARGS__);          \
  } else {                                             \
    return __builtin_##function##l(__VA_ARGS__);       \
  }
#define SENNIT_DUAL_UNARY(function)                      \
  SENNIT_DUAL_1(function, []<class X>(X x) {             \
    if constexpr (detail::Complex<X>) {                  \
      return function(x);                                \
    } else {                                             \
      SENNIT_BUILT_IN(function, detail::PlainReal<X>, x) \
    }                                                    \
  })
#define SENNIT_DUAL_BINARY(function)                                                  \
  SENNIT_DUAL_2(function, ([]<detail::HostNumber X, detail::HostNumber Y>(X x, Y y) { \
                  using Real = detail::PlainReal<X, Y>;                               \
                  SENNIT_BUILT_IN(function, Real, x, y)                               \
                }))
#define SENNIT_DUAL_SCALING(function)                                          \
  SENNIT_DUAL_2(function, ([]<class X>(X x, int exponent) {                    \
                  SENNIT_BUILT_IN(function, detail::PlainReal<X>, x, exponent) \
                }))
#define SENNIT_DUAL_TEST(function)                                     \
  SENNIT_DUAL_1(function, []<class X>(X x) -> bool {                   \
    return __builtin_##function(static_cast<detail::PlainReal<X>>(x)); \
  })
#define SENNIT_DUAL_COMPLEX(function) \
  SENNIT_DUAL_1(function, []<detail::Complex X>(X x) { return function(x); })
// The overloads for operands of one type outrank those of std.
#define SENNIT_DUAL_EXTREME(function, takes_second)                       \
  SENNIT_DUAL_2(function, ([]<class X, class Y>(X first, Y second) {      \
                  const detail::PlainCommon<X, Y> x = first, y = second;  \
                  return takes_second ? y : x;                            \
                }))                                                       \
  template <class T, class P>                                             \
  auto function(const detail::Dual<T, P>& a, const detail::Dual<T, P>& b) \
      SENNIT_DUAL(function, [](P x, P y) { return takes_second ? y : x; }, a, b)
// NOLINTEND(bugprone-macro-parentheses)

SENNIT_DUAL_PREFIX(+)
SENNIT_DUAL_PREFIX(-)
SENNIT_DUAL_PREFIX(~)
SENNIT_DUAL_PREFIX(!)
SENNIT_DUAL_INFIX(==)
SENNIT_DUAL_INFIX(!=)
SENNIT_DUAL_INFIX(<)
SENNIT_DUAL_INFIX(<=)
SENNIT_DUAL_INFIX(>)
SENNIT_DUAL_INFIX(>=)
SENNIT_DUAL_ARITHMETIC(+, +=)
SENNIT_DUAL_ARITHMETIC(-, -=)
SENNIT_DUAL_ARITHMETIC(*, *=)
SENNIT_DUAL_ARITHMETIC(/, /=)
SENNIT_DUAL_ARITHMETIC(%, %=)
SENNIT_DUAL_ARITHMETIC(&, &=)
SENNIT_DUAL_ARITHMETIC(|, |=)
SENNIT_DUAL_ARITHMETIC(^, ^=)
SENNIT_DUAL_ARITHMETIC(<<, <<=)
SENNIT_DUAL_ARITHMETIC(>>, >>=)

SENNIT_DUAL_UNARY(fabs)
SENNIT_DUAL_UNARY(sqrt)
SENNIT_DUAL_UNARY(cbrt)
SENNIT_DUAL_UNARY(floor)
SENNIT_DUAL_UNARY(ceil)
SENNIT_DUAL_UNARY(trunc)
SENNIT_DUAL_UNARY(round)
SENNIT_DUAL_UNARY(rint)
SENNIT_DUAL_UNARY(nearbyint)
SENNIT_DUAL_UNARY(lround)
SENNIT_DUAL_UNARY(llround)
SENNIT_DUAL_UNARY(lrint)
SENNIT_DUAL_UNARY(llrint)
SENNIT_DUAL_UNARY(exp)
SENNIT_DUAL_UNARY(exp2)
SENNIT_DUAL_UNARY(expm1)
SENNIT_DUAL_UNARY(log)
SENNIT_DUAL_UNARY(log2)
SENNIT_DUAL_UNARY(log10)
SENNIT_DUAL_UNARY(log1p)
SENNIT_DUAL_UNARY(logb)
SENNIT_DUAL_UNARY(ilogb)
SENNIT_DUAL_UNARY(sin)
SENNIT_DUAL_UNARY(cos)
SENNIT_DUAL_UNARY(tan)
SENNIT_DUAL_UNARY(asin)
SENNIT_DUAL_UNARY(acos)
SENNIT_DUAL_UNARY(atan)
SENNIT_DUAL_UNARY(sinh)
SENNIT_DUAL_UNARY(cosh)
SENNIT_DUAL_UNARY(tanh)
SENNIT_DUAL_UNARY(asinh)
SENNIT_DUAL_UNARY(acosh)
SENNIT_DUAL_UNARY(atanh)
SENNIT_DUAL_UNARY(erf)
SENNIT_DUAL_UNARY(erfc)
SENNIT_DUAL_UNARY(tgamma)
SENNIT_DUAL_UNARY(lgamma)
SENNIT_DUAL_BINARY(pow)
SENNIT_DUAL_BINARY(atan2)
SENNIT_DUAL_BINARY(hypot)
SENNIT_DUAL_BINARY(fmod)
SENNIT_DUAL_BINARY(remainder)
SENNIT_DUAL_BINARY(nextafter)
SENNIT_DUAL_BINARY(copysign)
SENNIT_DUAL_BINARY(fmin)
SENNIT_DUAL_BINARY(fmax)
SENNIT_DUAL_BINARY(fdim)
SENNIT_DUAL_SCALING(ldexp)
SENNIT_DUAL_SCALING(scalbn)
SENNIT_DUAL_TEST(isnan)
SENNIT_DUAL_TEST(isinf)
SENNIT_DUAL_TEST(isfinite)
SENNIT_DUAL_TEST(isnormal)
SENNIT_DUAL_TEST(signbit)
SENNIT_DUAL_COMPLEX(real)
SENNIT_DUAL_COMPLEX(imag)
SENNIT_DUAL_COMPLEX(conj)
SENNIT_DUAL_COMPLEX(norm)
SENNIT_DUAL_COMPLEX(arg)
SENNIT_DUAL_EXTREME(min, (y < x))
SENNIT_DUAL_EXTREME(max, (x < y))

SENNIT_DUAL_1(abs, []<class X>(X x) {
  if constexpr (detail::Complex<X>) {
    return abs(x);
  } else if constexpr (detail::Floating<X>) {
    SENNIT_BUILT_IN(fabs, detail::PlainReal<X>, x)
  } else {
    return +x > 0 ? +x : -x;
  }
})
SENNIT_DUAL_3(fma, ([]<class... X>(X... x) {
                using Real = detail::PlainReal<X...>;
                SENNIT_BUILT_IN(fma, Real, x...)
              }))
SENNIT_DUAL_3(hypot, ([]<class X, class Y, class Z>(X x, Y y, Z z) {
                using Wide = long double;  // so that no square overflows
                return static_cast<detail::PlainReal<X, Y, Z>>(
                    __builtin_hypotl(__builtin_hypotl(Wide(x), Wide(y)), Wide(z)));
              }))
SENNIT_DUAL_3(clamp, ([]<class X, class Y, class Z>(X value, Y least, Z most) {
                const detail::PlainCommon<X, Y, Z> x = value, lo = least, hi = most;
                return x < lo ? lo : hi < x ? hi : x;
              }))
SENNIT_DUAL_3(select, ([]<detail::HostNumber X, detail::HostNumber Y>(bool condition, X x, Y y) {
                using Common = detail::PlainCommon<X, Y>;
                return condition ? Common(x) : Common(y);
              }))

template <class T, class P>
auto clamp(const detail::Dual<T, P>& a, const detail::Dual<T, P>& lo,
           const detail::Dual<T, P>& hi) {
  return min(max(a, lo), hi);
}

template <detail::Element To, detail::Element T, class P>
auto cast(const detail::Dual<T, P>& a)
    SENNIT_DUAL(cast<To>, [](P x) { return detail::saturated<To>(x); }, a)

#undef SENNIT_DUAL
#undef SENNIT_DUAL_1
#undef SENNIT_DUAL_2
#undef SENNIT_DUAL_3
#undef SENNIT_DUAL_PREFIX
#undef SENNIT_DUAL_INFIX
#undef SENNIT_DUAL_ARITHMETIC
#undef SENNIT_BUILT_IN
#undef SENNIT_DUAL_UNARY
#undef SENNIT_DUAL_BINARY
#undef SENNIT_DUAL_SCALING
#undef SENNIT_DUAL_TEST
#undef SENNIT_DUAL_COMPLEX
#undef SENNIT_DUAL_EXTREME

}  // namespace sennit

#pragma GCC diagnostic pop
