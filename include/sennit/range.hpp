#pragma once

#include "sennit/detail/arguments.hpp"
#include "sennit/detail/operands.hpp"

namespace sennit {

/// The indices from `lo` up to `hi`; none if `hi <= lo`.
class Range {
 public:
  Range(detail::Bound lo, detail::Bound hi) : inside_{{lo.value}, {hi.value}, 1} {}

 private:
  friend detail::Inside;
  detail::Box inside_;
};

/// A Range in each dimension: `MDRange<2>({0, 0}, {rows, cols})`. The last is the vectorised one.
template <int Rank>
class MDRange {
  static_assert(Rank >= 1 && Rank <= detail::max_rank, "an MDRange has rank 1 to 4");

 public:
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): lets braces deduce the rank
  MDRange(const detail::Bound (&lo)[Rank], const detail::Bound (&hi)[Rank]) {
    inside_.rank = Rank;
    for (int d = 0; d < Rank; ++d) {
      inside_.lo[d] = lo[d].value;
      inside_.hi[d] = hi[d].value;
    }
  }

 private:
  friend detail::Inside;
  detail::Box inside_;
};

namespace detail {

template <class R>
inline constexpr int rank_of = 0;
template <HostInteger N>
inline constexpr int rank_of<N> = 1;
template <>
inline constexpr int rank_of<Range> = 1;
template <int Rank>
inline constexpr int rank_of<MDRange<Rank>> = Rank;

/// A count, a Range or an MDRange.
template <class R>
concept LoopRange = rank_of<R> > 0;

template <LoopRange R>
Box box_of(const R& range) {
  if constexpr (HostInteger<R>) {
    return Inside::of(Range(0, range));
  } else {
    return Inside::of(range);
  }
}

}  // namespace detail
}  // namespace sennit
