// Where a view's elements lie in its buffer.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/types.hpp"

namespace sennit::ir {

/// A half-open run of bytes.
struct Interval {
  std::int64_t lo = 0;
  std::int64_t hi = 0;

  [[nodiscard]] bool empty() const { return hi <= lo; }
  [[nodiscard]] bool overlaps(const Interval& other) const {
    return !empty() && !other.empty() && lo < other.hi && other.lo < hi;
  }
  /// The shortest run that holds both.
  [[nodiscard]] Interval joined(const Interval& other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(lo, other.lo), std::max(hi, other.hi)};
  }
  [[nodiscard]] Interval within(const Interval& other) const {
    return {std::max(lo, other.lo), std::min(hi, other.hi)};
  }
  bool operator==(const Interval&) const = default;
};

/// From a view's first byte to its last, in its buffer.
Interval bytes_of(const Layout& layout);

/// Whether its elements fill those bytes.
bool is_contiguous(const Layout& layout);
/// Whether different indices name different elements. It may be false of some that only interleave.
bool is_one_to_one(const Layout& layout);
/// Of a contiguous layout: the parts of its elements, as one row.
Layout flattened(const Layout& layout);
/// The same elements, with the dimensions in the order of memory, and none of extent 1.
Layout row_major(const Layout& layout);

/// A box of the elements, as `row_major` gives it.
Layout part_of(Layout layout, const Box& box);

/// Of two layouts in one buffer. It may be true of some that only interleave.
bool may_share_bytes(const Layout& a, const Layout& b);

}  // namespace sennit::ir
