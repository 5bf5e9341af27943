// Other views of the same memory.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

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
  } else if constexpr (std::is_same_v<X, All> || Traced<X>) {
    return {0, extent};
  } else if constexpr (std::is_same_v<X, Range>) {
    const Box box = box_of(x, "a subview");
    return {box.lo[0], box.hi[0]};
  } else {
    static_assert(std::is_same_v<X, Strided>,
                  "subview takes an integer, All{}, a Range or a Strided for each dimension");
    return x.selection;
  }
}

/// A subview with some dimensions fixed by Vals: only its elements and extents, in that body.
template <class Whole, bool... Fixed>
class TracedSubview {
 public:
  TracedSubview(Whole whole, const std::array<Index, sizeof...(Fixed)>& at)
      : whole_(std::move(whole)), at_(at) {}

  template <IntegerOperand... I>
  decltype(auto) operator()(const I&... indices) const {
    static_assert(sizeof...(I) == (!Fixed + ...), "a View takes one index for each dimension");
    const std::array<Index, sizeof...(I)> given{indices...};
    std::size_t d = 0, next = 0;
    const std::array<Index, sizeof...(Fixed)> point{pick<Fixed>(given, d, next)...};
    return std::apply(whole_, point);
  }

  [[nodiscard]] std::int64_t extent(int dimension) const {
    constexpr std::array fixed{Fixed...};
    int d = 0;
    for (; d < std::ssize(fixed) && (fixed[d] || dimension != 0); ++d)
      dimension -= fixed[d] ? 0 : 1;
    return whole_.extent(d);
  }

 private:
  template <bool IsFixed, class Given>
  const Index& pick(const Given& given, std::size_t& d, std::size_t& next) const {
    const Index& own = at_[d++];
    return IsFixed ? own : given[next++];
  }

  Whole whole_;
  std::array<Index, sizeof...(Fixed)> at_;
};

template <class X>
auto fixed_index(const X& x) {
  if constexpr (HostInteger<X>) {
    return std::tuple();
  } else if constexpr (Traced<X>) {
    return std::make_tuple(std::pair(Index(x), std::true_type()));
  } else {
    return std::make_tuple(std::pair(Index(0), std::false_type()));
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
  View<T, kept> whole(detail::Adopt{}, detail::Inside::of(view).select(chosen));
  if constexpr ((detail::Traced<Selections> || ...)) {
    return std::apply(
        [&]<class... Fixed>(const std::pair<Index, Fixed>&... at) {
          return detail::TracedSubview<View<T, kept>, Fixed::value...>(whole, {at.first...});
        },
        std::tuple_cat(detail::fixed_index(selections)...));
  } else {
    return whole;
  }
}

/// With the dimensions in reverse order: `transposed(a)(j, i)` is `a(i, j)`.
template <class T, int Rank>
View<T, Rank> transposed(const View<T, Rank>& view) {
  return {detail::Adopt{}, detail::Inside::of(view).transposed()};
}

}  // namespace sennit
