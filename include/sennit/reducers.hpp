// A reducer of your own has a `value_type` of Vals, and `value_type init() const` and
// `void join(value_type& into, const value_type& from) const`. The order of joins must not matter.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "sennit/detail/shape.hpp"

namespace sennit {
namespace detail {

/// 16 bits are too few to accumulate in.
template <class T>
using Accumulated = std::conditional_t<Half<T>, float, T>;

template <class T>
struct TracedAs : std::type_identity<Val<Accumulated<T>>> {
  using Part = typename PartOf<T>::type;
};
template <class T, std::size_t N>
struct TracedAs<std::array<T, N>> : std::type_identity<ValArray<Accumulated<T>, N>> {
  using Part = T;
};

template <class T, Combine How>
struct BuiltInReducer {
  using Part = typename TracedAs<T>::Part;
  static_assert(Element<Part>,
                "a reducer works on bool, an integer or a floating type, or a std::array of those");
  static_assert(!Complex<T> || How == Combine::Sum, "complex numbers have only Sum and Prod");
  static_assert(How < Combine::And || std::is_integral_v<Part>,
                "a bitwise reducer works on integers");
  using value_type = T;
  using Accumulator = typename TracedAs<T>::type;
  static constexpr Combine combine = How;
};

template <class R>
concept BuiltIn = requires { typename R::Accumulator; } && R::combine != Combine::Custom;

template <class R>
concept Reducer = BuiltIn<R> || requires(const R& reducer, typename R::value_type& value) {
  reducer.init();
  reducer.join(value, value);
};

template <class R>
struct ReducerTraits {
  using Accumulator = typename R::value_type;
  static constexpr Combine combine = Combine::Custom;
};
template <BuiltIn R>
struct ReducerTraits<R> : R {};

template <class R>
using AccumulatorOf = typename ReducerTraits<R>::Accumulator;

}  // namespace detail

/// Starts from 0.
template <class T>
struct Sum : detail::BuiltInReducer<T, detail::Combine::Sum> {};

/// Starts from 1.
template <class T>
struct Prod : detail::BuiltInReducer<T, detail::Combine::Prod> {};

template <detail::Complex C>
struct Prod<C> {
  using value_type = Val<C>;
  [[nodiscard]] Val<C> init() const { return 1; }
  void join(Val<C>& into, const Val<C>& from) const { into *= from; }
};

/// Starts from infinity, or the greatest integer.
template <class T>
struct Min : detail::BuiltInReducer<T, detail::Combine::Min> {};

/// Starts from minus infinity, or the least integer.
template <class T>
struct Max : detail::BuiltInReducer<T, detail::Combine::Max> {};

/// Starts with every bit set.
template <class T>
struct BitAnd : detail::BuiltInReducer<T, detail::Combine::And> {};
template <class T>
struct BitOr : detail::BuiltInReducer<T, detail::Combine::Or> {};
template <class T>
struct BitXor : detail::BuiltInReducer<T, detail::Combine::Xor> {};

struct LogicalAnd : BitAnd<bool> {};
struct LogicalOr : BitOr<bool> {};

/// The result of MinLoc or MaxLoc. With no value to choose, `loc` is the greatest int64_t.
template <class T>
struct ScalarLoc {
  Scalar<T> val;
  Scalar<std::int64_t> loc;
};

/// Their accumulator: in `m = min(m, {x(i), i})`, the lower `loc` wins a tie and a NaN never wins.
template <class T>
struct ValLoc {
  using result_type = ScalarLoc<T>;

  Val<T> val;
  Index loc;

  friend ValLoc min(const ValLoc& a, const ValLoc& b) { return pick(a, b, b.val < a.val); }
  friend ValLoc max(const ValLoc& a, const ValLoc& b) { return pick(a, b, a.val < b.val); }

 private:
  static ValLoc pick(const ValLoc& a, const ValLoc& b, const Val<bool>& b_is_better) {
    const Val<bool> take_b = b_is_better | ((b.val == a.val) & (b.loc < a.loc)) | (a.val != a.val);
    return {select(take_b, b.val, a.val), select(take_b, b.loc, a.loc)};
  }
};

/// The same in a plain body.
template <class T>
struct Loc {
  Loc() = default;
  Loc(T value, std::int64_t place) : val(value), loc(place) {}
  Loc(const Loc&) = default;
  ~Loc() = default;
  // NOLINTNEXTLINE(modernize-use-equals-default): a copy of its padding could not be translated
  Loc& operator=(const Loc& other) {
    val = other.val;
    loc = other.loc;
    return *this;
  }

  T val;
  std::int64_t loc;

  friend Loc min(const Loc& a, const Loc& b) { return pick(a, b, b.val < a.val); }
  friend Loc max(const Loc& a, const Loc& b) { return pick(a, b, a.val < b.val); }

 private:
  static Loc pick(const Loc& a, const Loc& b, bool b_is_better) {
    const bool take_b = b_is_better | ((b.val == a.val) & (b.loc < a.loc)) | (a.val != a.val);
    return {take_b ? T{b.val} : T{a.val}, take_b ? +b.loc : +a.loc};
  }
};

namespace detail {

template <class T, bool Least>
struct LocatingReducer {
  using value_type = ValLoc<T>;

  [[nodiscard]] ValLoc<T> init() const {
    using Limits = std::numeric_limits<T>;
    const T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const T bottom = Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::min();
    return {Least ? top : bottom, std::numeric_limits<std::int64_t>::max()};
  }
  void join(ValLoc<T>& into, const ValLoc<T>& from) const {
    into = Least ? min(into, from) : max(into, from);
  }
};

}  // namespace detail

template <class T>
struct MinLoc : detail::LocatingReducer<T, true> {};
template <class T>
struct MaxLoc : detail::LocatingReducer<T, false> {};

namespace detail {

template <class R>
inline constexpr Pair pair_of = Pair::None;
template <class T>
inline constexpr Pair pair_of<MinLoc<T>> = Pair::MinLoc;
template <class T>
inline constexpr Pair pair_of<MaxLoc<T>> = Pair::MaxLoc;
template <Complex C>
inline constexpr Pair pair_of<Prod<C>> = Pair::ComplexProd;

}  // namespace detail

}  // namespace sennit
