// Other views of the same memory.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "sennit/range.hpp"
#include "sennit/view.hpp"

namespace sennit {

/// In `subview`: the whole of a dimension.
struct All {};

/// In `subview`: every `step`-th index, from `lo` up to `hi`.
struct Strided {
  Strided(detail::Bound lo, detail::Bound hi, detail::Bound step)
      : selection{lo.value, hi.value, step.value} {}
  detail::Selection selection;
};

namespace detail {

template <class X>
Selection selection_of(const X& x, std::int64_t extent) {
  if constexpr (HostInteger<X>) {
    return {.lo = Bound(x).value, .drops = true};
  } else if constexpr (std::is_same_v<X, All>) {
    return {0, extent};
  } else if constexpr (std::is_same_v<X, Range>) {
    const Box box = box_of(x, "a subview");
    return {box.lo[0], box.hi[0]};
  } else {
    static_assert(std::is_same_v<X, Strided>,
                  "subview takes a host integer, All{}, a Range or a Strided for each dimension");
    return x.selection;
  }
}

}  // namespace detail

/// Takes a Range, a Strided or `All{}` for each dimension, or an integer, which drops it. The
/// result is indexed from 0.
template <class T, int Rank, class... Selections>
auto subview(const View<T, Rank>& view, const Selections&... selections) {
  static_assert(sizeof...(Selections) == Rank, "subview takes one argument for each dimension");
  constexpr int kept = (!detail::HostInteger<Selections> + ...);
  static_assert(kept > 0, "a subview keeps at least one dimension; use Range(i, i + 1)");
  int d = 0;
  const std::array chosen{detail::selection_of(selections, view.extent(d++))...};
  return View<T, kept>(detail::Adopt{}, detail::Inside::of(view).select(chosen));
}

/// With the dimensions in reverse order: `transposed(a)(j, i)` is `a(i, j)`.
template <class T, int Rank>
View<T, Rank> transposed(const View<T, Rank>& view) {
  return {detail::Adopt{}, detail::Inside::of(view).transposed()};
}

}  // namespace sennit
