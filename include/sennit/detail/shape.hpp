// An accumulator as a list of single values: a Val, or arrays and structs of them, to any depth.
#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <utility>

#include "sennit/complex.hpp"

#include "sennit/local.hpp"

namespace sennit::detail {

/// `count` values. Each function takes its own from `next`, and moves that on.
template <class X>
struct Shape;

template <Element T>
struct Shape<Val<T>> {
  static constexpr std::size_t count = 1;
  static constexpr void describe(Reduction*& next, Combine how) { *next++ = {how, type_of<T>()}; }
  static Val<T> adopt(const Ref*& next) { return {Adopt{}, *next++}; }
  static Scalar<T> result(const Handle*& next) { return {Adopt{}, *next++}; }
};

template <Complex C>
struct Shape<Val<C>> {
  using Part = Shape<Val<typename C::value_type>>;
  static constexpr std::size_t count = 2;
  static constexpr void describe(Reduction*& next, Combine how) {
    Part::describe(next, how);
    Part::describe(next, how);
  }
  static Val<C> adopt(const Ref*& next) {
    next += 2;
    return {Adopt{}, next[-2], next[-1]};
  }
  static Scalar<C> result(const Handle*& next) { return {Part::result(next), Part::result(next)}; }
};

/// For the reducers of plain bodies.
template <class T>
  requires Element<T> || Complex<T>
struct Shape<T> : Shape<Val<T>> {};

template <class X>
using ResultOf = decltype(Shape<X>::result(std::declval<const Handle*&>()));

template <class X, class Result, class... Fields>
struct ShapeOfFields {
  static constexpr std::size_t count = (Shape<Fields>::count + ...);
  static constexpr void describe(Reduction*& next, Combine how) {
    (Shape<Fields>::describe(next, how), ...);
  }
  static X adopt(const Ref*& next) { return {Shape<Fields>::adopt(next)...}; }
  static Result result(const Handle*& next) { return {Shape<Fields>::result(next)...}; }
};

template <class X, std::size_t>
using Same = X;

template <class X, std::size_t... K>
auto shape_of_array(std::index_sequence<K...>)
    -> ShapeOfFields<std::array<X, sizeof...(K)>, std::array<ResultOf<X>, sizeof...(K)>,
                     Same<X, K>...>;

template <class X, std::size_t N>
struct Shape<std::array<X, N>> : decltype(shape_of_array<X>(std::make_index_sequence<N>{})) {};

template <class T, std::size_t N>
struct Shape<ValArray<T, N>> : Shape<std::array<Val<T>, N>> {
  static ValArray<T, N> adopt(const Ref*& next) {
    return {Shape<std::array<Val<T>, N>>::adopt(next)};
  }
};

struct AnyField {
  template <class T>
  operator T() const;
};

template <class X, class... Fields>
constexpr std::size_t count_fields() {
  if constexpr (requires { X{Fields()..., AnyField()}; }) {
    return count_fields<X, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

/// A struct's result is a tuple, unless it names a `result_type` with a member for each of its own.
template <class X, class... Fields>
auto shape_of_fields(const Fields&... /*fields*/) {
  if constexpr (requires { typename X::result_type; }) {
    return ShapeOfFields<X, typename X::result_type, Fields...>{};
  } else {
    return ShapeOfFields<X, std::tuple<ResultOf<Fields>...>, Fields...>{};
  }
}

#define SENNIT_FIELDS(count, ...)    \
  if constexpr (fields == (count)) { \
    auto& [__VA_ARGS__] = x;         \
    return use(__VA_ARGS__);         \
  }

/// Calls `use` with the members of `x`.
template <class X, class Use>
auto with_fields(X& x, const Use& use) {
  static_assert(std::is_aggregate_v<X>,
                "a reducer's value_type is a Val, a std::array of them, or a struct of those with "
                "no constructor");
  constexpr std::size_t fields = count_fields<std::remove_const_t<X>>();
  static_assert(
      fields >= 1 && fields <= 8,
      "a reducer's struct has 1 to 8 members; group more in a std::array or another struct");
  SENNIT_FIELDS(1, a)
  SENNIT_FIELDS(2, a, b)
  SENNIT_FIELDS(3, a, b, c)
  SENNIT_FIELDS(4, a, b, c, d)
  SENNIT_FIELDS(5, a, b, c, d, e)
  SENNIT_FIELDS(6, a, b, c, d, e, f)
  SENNIT_FIELDS(7, a, b, c, d, e, f, g)
  SENNIT_FIELDS(8, a, b, c, d, e, f, g, h)
}
#undef SENNIT_FIELDS

template <class X>
auto shape_of_struct(const X& x) {
  return with_fields(x, [](const auto&... fields) { return shape_of_fields<X>(fields...); });
}

template <class X>
struct Shape : decltype(shape_of_struct(std::declval<const X&>())){};

template <class X>
X adopt_at(const Ref* first) {
  return Shape<X>::adopt(first);
}

}  // namespace sennit::detail
