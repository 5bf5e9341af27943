// What `x(k)` gives for host integers. Nothing in that expression says whether its body is traced
// or plain, so the result serves both, and asks at run time.
#pragma once

#include <cstddef>
#include <limits>
#include <type_traits>

#include "sennit/detail/plain_access.hpp"
#include "sennit/val.hpp"

namespace sennit::detail {

template <class X>
concept HostValued = HostNumber<X> || Complex<X>;
template <class X>
concept DualOperand = HostValued<X> || is_dual<X>;

inline constexpr const char* use_as_number = "an element, or s(), is used as a C++ number";

template <DualOperand X>
[[gnu::always_inline]] inline auto plain_value(const X& x) {
  if constexpr (is_dual<X>) {
    return x.plain();
  } else if constexpr (std::is_enum_v<X>) {
    return +x;
  } else {
    return x;
  }
}

template <class X>
decltype(auto) traced_value(const X& x) {
  if constexpr (is_dual<X>) {
    return static_cast<const Val<typename X::value_type>&>(x);
  } else {
    return x;
  }
}

/// Whether `c ? plain : x` has the type X. Only then may `?:` convert a Dual to X, and it does so
/// exactly when X does not convert to the Dual. Otherwise the two conversions are ambiguous.
template <class Plain, class X>
concept Absorbs = !is_dual<X> && std::is_same_v<std::common_type_t<Plain, X>, X>;

template <class D, class Plain>
class DualPointer;

/// In a traced body, a Val<T>. In a plain body, its first bytes are a `Plain`, and no others are
/// touched, so that a reference to one can lie over an element. The two types differ where
/// arithmetic does: `0.5 * f` is a float when traced, and a double in C++.
template <class T, class Plain>
class alignas(Plain) Dual : public Val<T> {
  template <class X>
  static constexpr bool takes = Complex<T> || !Complex<X>;

 public:
  [[gnu::always_inline]] Dual() : Dual(Plain{}) {}
  [[gnu::always_inline]] Dual(const Dual& other) : Val<T>(Unset{}) { construct(other); }
  template <HostValued X>
    requires takes<X>
  [[gnu::always_inline]] explicit(Absorbs<Plain, X>) Dual(const X& value) : Val<T>(Unset{}) {
    construct(value);
  }
  template <class U, class Other>
    requires takes<U>
  [[gnu::always_inline]] Dual(const Dual<U, Other>& other) : Val<T>(Unset{}) {
    construct(other);
  }
  template <template <class> class V, class U>
    requires(std::is_constructible_v<Val<T>, const V<U>&> && !Complex<V<U>> && !is_dual<V<U>>)
  Dual(const V<U>& traced) : Dual(Adopt{}, Val<T>(traced)) {}
  template <AnyOperand Re, AnyOperand Im>
    requires Complex<T>
  Dual(const Re& re, const Im& im) : Val<T>(Unset{}) {
    if constexpr (PlainOperands<Re, Im>) {
      if (in_plain_body()) {
        plain() = Plain(plain_value(re), plain_value(im));
        return;
      }
    }
    adopt(Val<T>(re, im));
  }
  Dual(Adopt, const Val<T>& traced) : Val<T>(Unset{}) { adopt(traced); }
  ~Dual() = default;

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): storing a value to itself is harmless
  [[gnu::always_inline]] Dual& operator=(const Dual& other) & { return assign(other); }
  template <class X>
    requires std::is_assignable_v<Val<T>&, const X&>
  [[gnu::always_inline]] Dual& operator=(const X& value) & {
    return assign(value);
  }

  DualPointer<Dual, Plain> operator&() & { return DualPointer<Dual, Plain>(*this); }
  DualPointer<const Dual, const Plain> operator&() const& {
    return DualPointer<const Dual, const Plain>(*this);
  }

  Dual& operator++() & { return *this += 1; }
  Dual& operator--() & { return *this -= 1; }
  Dual operator++(int) & {
    Dual before = *this;
    ++*this;
    return before;
  }
  Dual operator--(int) & {
    Dual before = *this;
    --*this;
    return before;
  }

  [[gnu::always_inline]] operator Plain&() & {
    require_plain_body(use_as_number);
    return plain();
  }
  /// `volatile` keeps temporaries out, to which a reference would dangle.
  [[gnu::always_inline]] operator const Plain&() const volatile& {
    require_plain_body(use_as_number);
    return const_cast<const Dual*>(this)->plain();
  }
  [[gnu::always_inline]] operator Plain() const&& {
    require_plain_body(use_as_number);
    return plain();
  }
  /// Hides Val's refusal. A 16-bit float is a class, and needs this to reach `float`.
  template <class U>
    requires(Half<Plain> && std::is_same_v<U, float>)
  operator U() const {
    require_plain_body(use_as_number);
    return plain();
  }

  auto& real() &
    requires Complex<T>
  {
    return part(0);
  }
  auto& imag() &
    requires Complex<T>
  {
    return part(1);
  }
  [[nodiscard]] const auto& real() const&
    requires Complex<T>
  {
    return const_cast<Dual*>(this)->part(0);
  }
  [[nodiscard]] const auto& imag() const&
    requires Complex<T>
  {
    return const_cast<Dual*>(this)->part(1);
  }

  /// For use in a plain body only.
  [[gnu::always_inline]] Plain& plain() { return *reinterpret_cast<Plain*>(this); }
  [[nodiscard, gnu::always_inline]] const Plain& plain() const {
    return *reinterpret_cast<const Plain*>(this);
  }

 private:
  void adopt(const Val<T>& traced) {
    __builtin_memcpy(static_cast<void*>(this), __builtin_addressof(traced), sizeof traced);
  }

  template <class X>
  [[gnu::always_inline]] void construct(const X& value) {
    if (in_plain_body()) {
      plain() = static_cast<Plain>(plain_value(value));
    } else {
      adopt(Val<T>(traced_value(value)));
    }
  }

  template <class X>
  [[gnu::always_inline]] Dual& assign(const X& value) {
    if constexpr (DualOperand<X>) {
      if (in_plain_body()) {
        plain() = static_cast<Plain>(plain_value(value));
        return *this;
      }
    }
    Val<T>::operator=(traced_value(value));
    return *this;
  }

  auto& part(std::size_t k) {
    using Part = Dual<typename T::value_type, typename Plain::value_type>;
    const std::size_t bytes = in_plain_body() ? sizeof(Plain) / 2 : sizeof(Ref);
    return *reinterpret_cast<Part*>(reinterpret_cast<std::byte*>(this) + k * bytes);
  }
};

/// What `&` gives for a Dual: a ValPointer, which in a plain body is also a pointer.
template <class D, class Plain>
class DualPointer
    : public ValPointer<std::conditional_t<std::is_const_v<D>, const Val<typename D::value_type>,
                                           Val<typename D::value_type>>> {
 public:
  explicit DualPointer(D& target) : DualPointer::ValPointer(target) {}

  D& operator*() const { return static_cast<D&>(DualPointer::ValPointer::operator*()); }
  D* operator->() const { return __builtin_addressof(**this); }

  /// Hides ValPointer's refusal.
  template <class U>
    requires std::is_convertible_v<Plain*, U*>
  operator U*() const {
    return get();
  }
  Plain& operator[](std::ptrdiff_t index) const { return get()[index]; }
  Plain* operator+(std::ptrdiff_t offset) const { return get() + offset; }
  Plain* operator-(std::ptrdiff_t offset) const { return get() - offset; }

 private:
  [[nodiscard]] Plain* get() const {
    require_plain_body("the address of an element is indexed, or kept in a plain pointer");
    return __builtin_addressof((**this).plain());
  }
};

/// `const Dual` if T is const.
template <class T>
using DualOf = std::conditional_t<std::is_const_v<T>, const Dual<std::remove_const_t<T>>, Dual<T>>;

template <class T, class... I>
[[gnu::always_inline]] inline DualOf<T>& dual_element(const Handle& view, const I&... indices) {
  if (in_plain_body())
    return *reinterpret_cast<DualOf<T>*>(plain_element<T>(view, plain_value(indices)...));
  return static_cast<DualOf<T>&>(element<std::remove_const_t<T>>(view, indices...));
}

/// `traced(x...)` on Vals, or `plain(x...)` on numbers. What C++ does not define can only be
/// traced.
template <class Traced, class Plain, class... X>
[[gnu::always_inline]] inline auto either(Traced traced, Plain plain, const X&... x) {
  if constexpr (requires { plain(plain_value(x)...); }) {
    using Result = Dual<typename decltype(traced(traced_value(x)...))::value_type,
                        decltype(plain(plain_value(x)...))>;
    if (in_plain_body()) return Result(plain(plain_value(x)...));
    return Result(Adopt{}, traced(traced_value(x)...));
  } else {
    return traced(traced_value(x)...);
  }
}

}  // namespace sennit::detail

/// Left incomplete where the two kinds of body would need different limits.
// NOLINTBEGIN(bugprone-std-namespace-modification): permitted specialisations
template <class T, class Plain>
class std::numeric_limits<sennit::detail::Dual<T, Plain>>;
template <class T>
class std::numeric_limits<sennit::detail::Dual<T, T>> : public std::numeric_limits<T> {};
// NOLINTEND(bugprone-std-namespace-modification)

#ifdef __GLIBCXX__
// How <cmath> promotes mixed arguments. Without this, `std::pow(f(i), 2)` would be made in float.
// NOLINTBEGIN(readability-identifier-naming)
namespace __gnu_cxx {
template <class, bool>
struct __promote;
template <class T, class Plain>
  requires std::is_arithmetic_v<Plain>
struct __promote<sennit::detail::Dual<T, Plain>, false> {
  using __type = std::conditional_t<std::is_integral_v<Plain>, double, Plain>;
};
}  // namespace __gnu_cxx
// NOLINTEND(readability-identifier-naming)
#endif
