// <cmath>, min and max for Val, Scalar and Variable. Call them without `std::`.
#pragma once

#include <cstdint>
#include <limits>

#include "sennit/operators.hpp"

namespace sennit {

#define SENNIT_UNARY(function, name)                               \
  template <detail::Operands A>                                    \
  auto function(const A& a) {                                      \
    return detail::apply_op<detail::Real<A>>(detail::Op::name, a); \
  }

SENNIT_UNARY(fabs, Abs)
SENNIT_UNARY(sqrt, Sqrt)
SENNIT_UNARY(cbrt, Cbrt)
SENNIT_UNARY(floor, Floor)
SENNIT_UNARY(ceil, Ceil)
SENNIT_UNARY(trunc, Trunc)
SENNIT_UNARY(round, Round)
SENNIT_UNARY(rint, Rint)
SENNIT_UNARY(nearbyint, Rint)
SENNIT_UNARY(exp, Exp)
SENNIT_UNARY(exp2, Exp2)
SENNIT_UNARY(expm1, Expm1)
SENNIT_UNARY(log, Log)
SENNIT_UNARY(log2, Log2)
SENNIT_UNARY(log10, Log10)
SENNIT_UNARY(log1p, Log1p)
SENNIT_UNARY(logb, Logb)
SENNIT_UNARY(sin, Sin)
SENNIT_UNARY(cos, Cos)
SENNIT_UNARY(tan, Tan)
SENNIT_UNARY(asin, Asin)
SENNIT_UNARY(acos, Acos)
SENNIT_UNARY(atan, Atan)
SENNIT_UNARY(sinh, Sinh)
SENNIT_UNARY(cosh, Cosh)
SENNIT_UNARY(tanh, Tanh)
SENNIT_UNARY(asinh, Asinh)
SENNIT_UNARY(acosh, Acosh)
SENNIT_UNARY(atanh, Atanh)
SENNIT_UNARY(erf, Erf)
SENNIT_UNARY(erfc, Erfc)
SENNIT_UNARY(tgamma, Tgamma)
SENNIT_UNARY(lgamma, Lgamma)
#undef SENNIT_UNARY

#define SENNIT_BINARY(function, name)                                    \
  template <class A, class B>                                            \
    requires detail::Operands<A, B>                                      \
  auto function(const A& a, const B& b) {                                \
    return detail::apply_op<detail::Real<A, B>>(detail::Op::name, a, b); \
  }

SENNIT_BINARY(pow, Pow)
SENNIT_BINARY(atan2, Atan2)
SENNIT_BINARY(hypot, Hypot)
SENNIT_BINARY(fmod, Fmod)
SENNIT_BINARY(remainder, Remainder)
SENNIT_BINARY(nextafter, Nextafter)
SENNIT_BINARY(copysign, Copysign)
#undef SENNIT_BINARY

// The overloads for two values of one type outrank std::min and std::max under
// `using namespace std`.
#define SENNIT_EXTREME(function, name)                                     \
  template <class A, class B>                                              \
    requires detail::Operands<A, B>                                        \
  auto function(const A& a, const B& b) {                                  \
    return detail::apply_op<detail::Common<A, B>>(detail::Op::name, a, b); \
  }                                                                        \
  template <template <class> class V, class T>                             \
    requires(detail::Operands<V<T>> && !detail::is_dual<V<T>>)             \
  auto function(const V<T>& a, const V<T>& b) {                            \
    return detail::apply_op<T>(detail::Op::name, a, b);                    \
  }

SENNIT_EXTREME(min, Min)
SENNIT_EXTREME(max, Max)
#undef SENNIT_EXTREME

template <class A, class Lo, class Hi>
  requires detail::Operands<A, Lo, Hi>
auto clamp(const A& a, const Lo& lo, const Hi& hi) {
  using T = detail::Common<A, Lo, Hi>;
  if constexpr (detail::Operands<A, Lo>) {
    return detail::apply_op<T>(detail::Op::Min, detail::apply_op<T>(detail::Op::Max, a, lo), hi);
  } else {
    return detail::apply_op<T>(detail::Op::Min, a < lo ? T(lo) : T(a), hi);
  }
}

template <template <class> class V, class T>
  requires(detail::Operands<V<T>> && !detail::is_dual<V<T>>)
auto clamp(const V<T>& a, const V<T>& lo, const V<T>& hi) {
  return min(max(a, lo), hi);
}

template <detail::Operands A>
auto abs(const A& a) {
  return detail::apply_op<detail::Promoted<A>>(detail::Op::Abs, a);
}

template <detail::IntegerOperand A, detail::IntegerOperand B>
  requires detail::Operands<A, B>
auto gcd(const A& a, const B& b) {
  // As std::gcd does, it takes each one's magnitude before converting it.
  const auto size = [](const auto& x) {
    if constexpr (detail::HostNumber<decltype(+x)>) {
      return x < 0 ? 0 - static_cast<std::make_unsigned_t<decltype(+x)>>(x) : +x;
    } else {
      return cast<std::make_unsigned_t<detail::Promoted<std::decay_t<decltype(x)>>>>(abs(x));
    }
  };
  using T = decltype(+detail::Common<A, B>());
  return cast<T>(detail::apply_op<std::make_unsigned_t<T>>(detail::Op::Gcd, size(a), size(b)));
}

template <class A, class B, class C>
  requires detail::Operands<A, B, C>
auto fma(const A& a, const B& b, const C& c) {
  return detail::apply_op<detail::Real<A, B, C>>(detail::Op::Fma, a, b, c);
}

template <class A, detail::IntegerOperand E>
  requires detail::Operands<A, E>
auto ldexp(const A& a, const E& exponent) {
  using T = std::conditional_t<detail::Floating<detail::ValueOf<A>>, detail::ValueOf<A>, double>;
  return detail::apply_op<T>(detail::Op::Ldexp, a, exponent);
}

template <class A, detail::IntegerOperand E>
  requires detail::Operands<A, E>
auto scalbn(const A& a, const E& exponent) {
  return ldexp(a, exponent);
}

template <detail::Operands A>
auto isnan(const A& a) {
  return detail::apply_op<detail::Real<A>, bool>(detail::Op::Ne, a, a);
}

template <detail::Operands A>
auto isinf(const A& a) {
  return fabs(a) == std::numeric_limits<double>::infinity();
}

template <detail::Operands A>
auto isfinite(const A& a) {
  return fabs(a) < std::numeric_limits<double>::infinity();
}

template <detail::Operands A>
auto isnormal(const A& a) {
  return isfinite(a) & (fabs(a) >= std::numeric_limits<detail::Real<A>>::min());
}

template <detail::Operands A>
auto signbit(const A& a) {
  return copysign(1.0, a) < 0;
}

/// Unlike `min`, ignores a NaN on either side.
template <class A, class B>
  requires detail::Operands<A, B>
auto fmin(const A& a, const B& b) {
  const auto least = detail::apply_op<detail::Real<A, B>>(detail::Op::Min, a, b);
  return select(isnan(least), b, least);
}

/// Unlike `max`, ignores a NaN on either side.
template <class A, class B>
  requires detail::Operands<A, B>
auto fmax(const A& a, const B& b) {
  const auto greatest = detail::apply_op<detail::Real<A, B>>(detail::Op::Max, a, b);
  return select(isnan(greatest), b, greatest);
}

template <class A, class B>
  requires detail::Operands<A, B>
auto fdim(const A& a, const B& b) {
  using T = detail::Real<A, B>;
  return select(detail::apply_op<T, bool>(detail::Op::Le, a, b), 0,
                detail::apply_op<T>(detail::Op::Sub, a, b));
}

template <class A, class B, class C>
  requires detail::Operands<A, B> && detail::AnyOperand<C>
auto hypot(const A& a, const B& b, const C& c) {
  return hypot(hypot(a, b), c);
}

template <detail::Operands A>
auto lround(const A& a) {
  return cast<long>(round(a));
}

template <detail::Operands A>
auto llround(const A& a) {
  return cast<long long>(round(a));
}

template <detail::Operands A>
auto lrint(const A& a) {
  return cast<long>(rint(a));
}

template <detail::Operands A>
auto llrint(const A& a) {
  return cast<long long>(rint(a));
}

template <detail::Operands A>
auto ilogb(const A& a) {
  return cast<int>(logb(a));
}

template <class T>
Val<T> modf(const Val<T>& a, detail::ValPointer<Val<T>> whole) {
  const Val<T> value = a;
  *whole = trunc(value);
  return copysign(select(isinf(value), 0, value - *whole), value);
}

template <class T>
Val<T> frexp(const Val<T>& a, detail::ValPointer<Val<int>> exponent) {
  *exponent = select(isfinite(a) & (a != 0), ilogb(a) + 1, 0);
  return ldexp(a, -*exponent);
}

}  // namespace sennit
