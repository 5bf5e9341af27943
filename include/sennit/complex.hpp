// Complex numbers, as pairs of real Vals or Scalars. Include <complex> yourself.
#pragma once

#include <type_traits>

#include "sennit/math.hpp"

namespace sennit {
namespace detail {

template <class X>
struct ComplexTraits {};
template <Complex C>
struct ComplexTraits<C> : std::type_identity<C> {};
template <Complex C>
struct ComplexTraits<Val<C>> : std::type_identity<C> {};
template <Complex C, class Plain>
struct ComplexTraits<Dual<C, Plain>> : std::type_identity<C> {};
template <Complex C>
struct ComplexTraits<Scalar<C>> : std::type_identity<C> {};

template <Complex C>
struct ComplexTraits<Variable<C>> : std::type_identity<C> {};

template <class X>
concept ComplexOperand = requires { typename ComplexTraits<X>::type; };
/// One that is ours, and not the host's.
template <class X>
concept ComplexValue = ComplexOperand<X> && !Complex<X>;
template <class X>
concept RealOrComplex = AnyOperand<X> || ComplexOperand<X>;
template <class A, class B>
concept ComplexOperands =
    RealOrComplex<A> && RealOrComplex<B> && (ComplexOperand<A> || ComplexOperand<B>) &&
    !((Complex<A> || HostNumber<A>) && (Complex<B> || HostNumber<B>));

template <RealOrComplex X>
decltype(auto) real_part(const X& x) {
  if constexpr (ComplexOperand<X>) {
    return x.real();
  } else {
    return x;
  }
}

template <RealOrComplex X>
decltype(auto) imaginary_part(const X& x) {
  if constexpr (ComplexOperand<X>) {
    return x.imag();
  } else {
    return 0;
  }
}

template <class C, class Part>
struct WithPart : std::type_identity<C> {};
template <template <class> class Pair, class T, class Part>
struct WithPart<Pair<T>, Part> : std::type_identity<Pair<Part>> {};

/// The kind of complex number that A or B is, with parts as wide as the values.
template <class A, class B = A, class Re, class Im>
auto make_complex(const Re& re, const Im& im) {
  using Given = typename ComplexTraits<std::conditional_t<ComplexOperand<A>, A, B>>::type;
  using C = typename WithPart<Given, Real<Re, Im>>::type;
  return std::conditional_t < Traced<Re> || Traced<Im>, Val<C>, Scalar < C >> (re, im);
}

}  // namespace detail

template <detail::Complex C>
class Val<C> {
  using Part = Val<typename C::value_type>;

 public:
  using value_type = C;

  Val() = default;
  Val(const Val& other) = default;
  template <detail::RealOrComplex X>
  Val(const X& value) : real_(detail::real_part(value)), imag_(detail::imaginary_part(value)) {}
  template <detail::AnyOperand Re, detail::AnyOperand Im>
  Val(const Re& re, const Im& im) : real_(re), imag_(im) {}
  Val(detail::Adopt tag, detail::Ref re, detail::Ref im) : real_(tag, re), imag_(tag, im) {}
  explicit Val(detail::Unset tag) : real_(tag), imag_(tag) {}
  ~Val() = default;

  Val& operator=(const Val& other) & = default;
  template <detail::RealOrComplex X>
  Val& operator=(const X& value) & {
    const Val converted(value);
    return *this = converted;
  }

  detail::ValPointer<Val> operator&() & { return detail::ValPointer<Val>(*this); }
  detail::ValPointer<const Val> operator&() const& { return detail::ValPointer<const Val>(*this); }

  /// These may be assigned to.
  Part& real() & { return real_; }
  Part& imag() & { return imag_; }
  [[nodiscard]] const Part& real() const& { return real_; }
  [[nodiscard]] const Part& imag() const& { return imag_; }

 private:
  Part real_;
  Part imag_;
};

namespace detail {

/// The value of a complex Scalar or Variable, in a body.
template <Complex C, class X>
Dual<C> value_in_body(const X& x) {
  if (in_plain_body()) return Dual<C>(C(x.real()().plain(), x.imag()().plain()));
  return {Adopt{}, Val<C>(x)};
}

}  // namespace detail

template <detail::Complex C>
class Scalar<C> {
  using Part = Scalar<typename C::value_type>;

 public:
  using value_type = C;

  Scalar() = default;
  template <detail::RealOrComplex X>
  Scalar(const X& value) : real_(detail::real_part(value)), imag_(detail::imaginary_part(value)) {}
  template <detail::Untraced Re, detail::Untraced Im>
  // NOLINTNEXTLINE(modernize-pass-by-value): the parts are converted, not kept
  Scalar(const Re& re, const Im& im) : real_(re), imag_(im) {}

  C get(detail::Location where = detail::Location()) const {
    return C(real_.get(where), imag_.get(where));
  }
  detail::Dual<C> operator()() const { return detail::value_in_body<C>(*this); }
  [[nodiscard]] const Part& real() const { return real_; }
  [[nodiscard]] const Part& imag() const { return imag_; }

 private:
  Part real_;
  Part imag_;
};

template <detail::Complex C>
class Variable<C> {
  using Part = Variable<typename C::value_type>;

 public:
  using value_type = C;

  template <detail::RealOrComplex X = C>
  explicit Variable(const detail::Label& label, const X& initial = X{})
      : real_(label, detail::real_part(initial)), imag_(label, detail::imaginary_part(initial)) {}

  template <detail::RealOrComplex X>
  void set(const X& value) const {
    real_.set(detail::real_part(value));
    imag_.set(detail::imaginary_part(value));
  }
  C get(detail::Location where = detail::Location()) const {
    return C(real_.get(where), imag_.get(where));
  }
  /// A copy; store through `real()()` and `imag()()`.
  detail::Dual<C> operator()() const { return detail::value_in_body<C>(*this); }
  [[nodiscard]] const Part& real() const { return real_; }
  [[nodiscard]] const Part& imag() const { return imag_; }

 private:
  Part real_;
  Part imag_;
};

template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator+(const A& a, const B& b) {
  using namespace detail;
  if constexpr (ComplexOperand<A> && ComplexOperand<B>) {
    return make_complex<A, B>(a.real() + b.real(), a.imag() + b.imag());
  } else if constexpr (ComplexOperand<A>) {
    return make_complex<A>(a.real() + b, a.imag());
  } else {
    return b + a;
  }
}

template <detail::ComplexValue A>
auto operator-(const A& a) {
  return detail::make_complex<A>(-a.real(), -a.imag());
}

template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator-(const A& a, const B& b) {
  using namespace detail;
  if constexpr (ComplexOperand<A> && ComplexOperand<B>) {
    return make_complex<A, B>(a.real() - b.real(), a.imag() - b.imag());
  } else if constexpr (ComplexOperand<A>) {
    return make_complex<A>(a.real() - b, a.imag());
  } else {
    return make_complex<B>(a - b.real(), -b.imag());
  }
}

template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator*(const A& a, const B& b) {
  using namespace detail;
  if constexpr (ComplexOperand<A> && ComplexOperand<B>) {
    return make_complex<A, B>(a.real() * b.real() - a.imag() * b.imag(),
                              a.real() * b.imag() + a.imag() * b.real());
  } else if constexpr (ComplexOperand<A>) {
    return make_complex<A>(a.real() * b, a.imag() * b);
  } else {
    return b * a;
  }
}

/// Scales the divisor first, so that its square cannot overflow or underflow.
template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator/(const A& a, const B& b) {
  using namespace detail;
  if constexpr (Complex<B>) {
    const auto re = b.real() < 0 ? -b.real() : b.real(), im = b.imag() < 0 ? -b.imag() : b.imag();
    const auto scale = re < im ? im : re;
    const B unit(b.real() / scale, -b.imag() / scale);
    return a / scale * unit / (unit.real() * unit.real() + unit.imag() * unit.imag());
  } else if constexpr (ComplexOperand<B>) {
    const auto scale = max(abs(b.real()), abs(b.imag()));
    const auto unit = make_complex<B>(b.real() / scale, -b.imag() / scale);
    return a / scale * unit / (unit.real() * unit.real() + unit.imag() * unit.imag());
  } else {
    return make_complex<A>(a.real() / b, a.imag() / b);
  }
}

#define SENNIT_COMPLEX_COMPOUND(symbol, compound)            \
  template <detail::Complex C, detail::RealOrComplex B>      \
  Val<C>& operator compound(Val<C>& a, const B & b) {        \
    return a = a symbol b;                                   \
  }                                                          \
  template <detail::Complex C, detail::RealOrComplex B>      \
  void operator compound(const Variable<C>& a, const B& b) { \
    a.set(a symbol b);                                       \
  }

SENNIT_COMPLEX_COMPOUND(+, +=)
SENNIT_COMPLEX_COMPOUND(-, -=)
SENNIT_COMPLEX_COMPOUND(*, *=)
SENNIT_COMPLEX_COMPOUND(/, /=)
#undef SENNIT_COMPLEX_COMPOUND

template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator==(const A& a, const B& b) {
  return (detail::real_part(a) == detail::real_part(b)) &
         (detail::imaginary_part(a) == detail::imaginary_part(b));
}

template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator!=(const A& a, const B& b) {
  return !(a == b);
}

template <detail::AnyOperand Condition, detail::RealOrComplex A, detail::RealOrComplex B>
  requires(detail::ComplexOperand<A> || detail::ComplexOperand<B>)
auto select(const Condition& condition, const A& a, const B& b) {
  using namespace detail;
  return make_complex<A, B>(select(condition, real_part(a), real_part(b)),
                            select(condition, imaginary_part(a), imaginary_part(b)));
}

template <detail::ComplexValue A>
auto real(const A& a) {
  return a.real();
}

template <detail::ComplexValue A>
auto imag(const A& a) {
  return a.imag();
}

template <detail::ComplexValue A>
auto conj(const A& a) {
  return detail::make_complex<A>(a.real(), -a.imag());
}

template <detail::ComplexValue A>
auto norm(const A& a) {
  return a.real() * a.real() + a.imag() * a.imag();
}

template <detail::ComplexValue A>
auto abs(const A& a) {
  return hypot(a.real(), a.imag());
}

template <detail::ComplexValue A>
auto arg(const A& a) {
  return atan2(a.imag(), a.real());
}

template <detail::ComplexValue A>
auto exp(const A& a) {
  return detail::make_complex<A>(cos(a.imag()), sin(a.imag())) * exp(a.real());
}

template <detail::ComplexValue A>
auto log(const A& a) {
  return detail::make_complex<A>(log(abs(a)), arg(a));
}

template <detail::ComplexValue A, detail::RealOrComplex B>
auto pow(const A& a, const B& exponent) {
  return select(a == 0,
                detail::make_complex<A>(0 * a.real() + (detail::real_part(exponent) == 0), 0),
                exp(log(a) * exponent));
}

template <detail::ComplexValue A>
auto sin(const A& a) {
  return detail::make_complex<A>(sin(a.real()) * cosh(a.imag()), cos(a.real()) * sinh(a.imag()));
}

template <detail::ComplexValue A>
auto cos(const A& a) {
  return detail::make_complex<A>(cos(a.real()) * cosh(a.imag()), -sin(a.real()) * sinh(a.imag()));
}

template <detail::ComplexValue A>
auto sqrt(const A& a) {
  const auto larger = sqrt(abs(a) / 2 + abs(a.real()) / 2);
  const auto smaller = select(larger == 0, 0, abs(a.imag()) / (2 * larger));
  const auto left = a.real() < 0;
  return detail::make_complex<A>(select(left, smaller, larger),
                                 copysign(select(left, larger, smaller), a.imag()));
}

}  // namespace sennit
