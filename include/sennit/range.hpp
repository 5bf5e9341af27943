#pragma once

#include <optional>

#include "sennit/detail/arguments.hpp"
#include "sennit/val.hpp"

namespace sennit {
namespace detail {

/// A bound of a range: a host integer, or a Scalar or Variable that is read as the loop starts.
struct Limit {
  template <HostInteger I>
  Limit(I number) : value(Bound(number).value) {}
  template <Stored X>
    requires IntegerOperand<X>
  Limit(const X& integer) : stored(Inside::of(integer)) {}

  std::int64_t value = 0;
  std::optional<Handle> stored;
};

struct Bounds {
  Bounds(const Limit* lo, const Limit* hi, int rank)
      : box{.rank = rank}, begin(lo[0].stored), end(hi[0].stored) {
    for (int d = 0; d < rank; ++d) {
      if (d > 0 && (lo[d].stored || hi[d].stored))
        throw_stored_bound("any dimension of an MDRange but the first");
      box.lo[d] = lo[d].value;
      box.hi[d] = hi[d].value;
    }
  }

  Box box;
  std::optional<Handle> begin;
  std::optional<Handle> end;
};

struct InnerRange {
  Index lo;
  Index hi;
};

}  // namespace detail

/// The indices from `lo` up to `hi`; none if `hi <= lo`.
class Range {
 public:
  Range(const detail::Limit& lo, const detail::Limit& hi) : inside_(&lo, &hi, 1) {}

 private:
  friend detail::Inside;
  detail::Bounds inside_;
};

/// A Range in each dimension: `MDRange<2>({0, 0}, {rows, cols})`. The last is the vectorised one.
template <int Rank>
class MDRange {
  static_assert(Rank >= 1 && Rank <= detail::max_rank, "an MDRange has rank 1 to 8");

 public:
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): lets braces deduce the rank
  MDRange(const detail::Limit (&lo)[Rank], const detail::Limit (&hi)[Rank])
      : inside_(lo, hi, Rank) {}

 private:
  friend detail::Inside;
  detail::Bounds inside_;
};

/// In a body: the range of a nested loop, whose iterations are what is vectorised.
template <detail::IntegerOperand Lo, detail::IntegerOperand Hi>
detail::InnerRange inner(const Lo& lo, const Hi& hi) {
  return {lo, hi};
}

template <detail::IntegerOperand N>
detail::InnerRange inner(const N& count) {
  return {0, count};
}

namespace detail {

/// See `independent`.
template <class R>
struct Independent {
  R range;
};

template <class R>
concept Count = HostInteger<R> || (Stored<R> && IntegerOperand<R>);

template <class R>
inline constexpr int rank_of =
    Count<R> || std::is_same_v<R, Range> || std::is_same_v<R, InnerRange> ? 1 : 0;
template <int Rank>
inline constexpr int rank_of<MDRange<Rank>> = Rank;

template <class R>
inline constexpr int rank_of<Independent<R>> = rank_of<R>;

/// A count, a Range, an MDRange or an inner range.
template <class R>
concept LoopRange = rank_of<R> > 0;

/// It points into `range`.
template <LoopRange R>
Iterations iterations_of(const R& range) {
  if constexpr (HostInteger<R>) {
    return {{.hi = {Bound(range).value}, .rank = 1}};
  } else if constexpr (Stored<R>) {
    return {{.rank = 1}, nullptr, &Inside::of(range)};
  } else {
    const Bounds& bounds = Inside::of(range);
    return {bounds.box, bounds.begin ? &*bounds.begin : nullptr,
            bounds.end ? &*bounds.end : nullptr};
  }
}

template <LoopRange R>
Iterations iterations_of(const Independent<R>& over) {
  Iterations iterations = iterations_of(over.range);
  iterations.is_independent = true;
  return iterations;
}

/// For a use that takes only host integers.
template <LoopRange R>
Box box_of(const R& range, const char* use) {
  const Iterations iterations = iterations_of(range);
  if (iterations.begin || iterations.end) throw_stored_bound(use);
  return iterations.box;
}

}  // namespace detail
}  // namespace sennit
