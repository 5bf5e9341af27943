#pragma once

#include <cstdint>
#include <limits>
#include <new>

#include "sennit/detail/operands.hpp"
#include "sennit/detail/val_pointer.hpp"

namespace sennit {

/// A variable of a traced loop body: each construction makes a new one, each `=` records a store.
template <class T>
class Val {
  static_assert(detail::Element<T>, "a Val holds bool, an integer or a floating type");

 public:
  using value_type = T;

  Val() : Val(T{}) {}
  Val(const Val& other) : inside_(copy_of(other)) {}
  template <detail::AnyOperand X>
  Val(const X& value) : inside_(copy_of(value)) {}
  Val(detail::Adopt, detail::Ref ref) : inside_(ref) {}
  explicit Val(detail::Unset /*tag*/) {}
  ~Val() = default;

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): storing a value to itself is harmless
  Val& operator=(const Val& other) & {
    detail::trace_assign(inside_, detail::operand(other));
    return *this;
  }
  template <detail::AnyOperand X>
  Val& operator=(const X& value) & {
    detail::trace_assign(inside_, detail::operand(value));
    return *this;
  }

  detail::ValPointer<Val> operator&() & { return detail::ValPointer<Val>(*this); }
  detail::ValPointer<const Val> operator&() const& { return detail::ValPointer<const Val>(*this); }

  Val& operator++() & { return *this = *this + 1; }
  Val& operator--() & { return *this = *this - 1; }
  Val operator++(int) & {
    Val before = *this;
    ++*this;
    return before;
  }
  Val operator--(int) & {
    Val before = *this;
    --*this;
    return before;
  }

  template <class U>
    requires std::is_arithmetic_v<U>
  operator U() const {
    static_assert(
        !std::is_same_v<U, bool>,
        "a Val is not a bool: write if_(cond, lambda), select(cond, a, b), for (Index k : "
        "serial(lo, hi)) or while_(lambda, lambda), and sennit's min and max in place of std's");
    static_assert(std::is_same_v<U, bool>,
                  "a Val is not a host number: declare the variable as Val<T> or Index, convert "
                  "with cast<T>(v), index only Views, and call maths functions without std::. For "
                  "ordinary C++, make the body take std::int64_t");
    return U{};
  }

 private:
  friend detail::Inside;

  template <class X>
  static detail::Ref copy_of(const X& value) {
    return detail::trace_apply(detail::Op::Cast, detail::type_of<T>(), {detail::operand(value)});
  }

  detail::Ref inside_;
};

using Index = Val<std::int64_t>;

namespace detail {

/// A Val that stands for an element, in memory that the trace owns.
template <class T>
Val<T>& element_at(Ref* place) {
  if constexpr (Complex<T>) {
    static_assert(sizeof(Val<T>) == 2 * sizeof(Ref));
    const std::array parts{place[0], place[1]};
    return *::new (static_cast<void*>(place)) Val<T>(Adopt{}, parts[0], parts[1]);
  } else {
    static_assert(sizeof(Val<T>) == sizeof(Ref));
    const Ref ref = *place;
    return *::new (static_cast<void*>(place)) Val<T>(Adopt{}, ref);
  }
}

template <class T, class... I>
Val<T>& element(const Handle& view, const I&... indices) {
  return element_at<T>(trace_element(view, {operand(indices)...}));
}

}  // namespace detail
}  // namespace sennit

/// Those of T, as host numbers, so that templates written for T work on Val<T>.
template <class T>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): a permitted specialisation
class std::numeric_limits<sennit::Val<T>> : public std::numeric_limits<T> {};
