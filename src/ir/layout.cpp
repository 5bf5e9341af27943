#include "ir/layout.hpp"

#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "support/rounding.hpp"

namespace sennit::ir {
namespace {

/// The bytes that it may touch, counted from the last multiple of `pitch` before its first.
Interval residues(Layout layout, std::int64_t pitch) {
  for (int d = 0; d < layout.rank; ++d) {
    if (layout.strides[d] * element_bytes(layout) % pitch == 0) layout.extents[d] = 1;
  }
  layout.offset -= round_down(layout.offset, pitch);
  return bytes_of(layout);
}

}  // namespace

Interval bytes_of(const Layout& layout) {
  if (layout.size() == 0) return {layout.offset, layout.offset};
  std::int64_t last = 0;
  for (int d = 0; d < layout.rank; ++d) last += (layout.extents[d] - 1) * layout.strides[d];
  return {layout.offset, layout.offset + (last + 1) * element_bytes(layout)};
}

bool is_contiguous(const Layout& layout) {
  const Interval bytes = bytes_of(layout);
  return layout.size() == 0 ||
         (bytes.hi - bytes.lo == layout.size() * element_bytes(layout) && is_one_to_one(layout));
}

bool is_one_to_one(const Layout& layout) {
  std::array<std::pair<std::int64_t, std::int64_t>, max_rank> axes{};
  for (int d = 0; d < layout.rank; ++d) axes[d] = {layout.strides[d], layout.extents[d]};
  std::ranges::sort(axes);
  std::int64_t covered = 1;
  for (const auto& [stride, extent] : axes) {
    if (extent > 1 && stride < std::exchange(covered, covered + stride * (extent - 1)))
      return false;
  }
  return true;
}

Layout flattened(const Layout& layout) {
  return {.offset = layout.offset,
          .extents = {layout.size() * layout.parts},
          .strides = {1},
          .rank = 1,
          .type = layout.type};
}

Layout row_major(const Layout& layout) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (int d = 0; d < layout.rank; ++d) {
    if (layout.extents[d] > 1) axes.emplace_back(layout.strides[d], layout.extents[d]);
  }
  if (axes.empty()) axes.emplace_back(1, 1);
  std::ranges::sort(axes, std::greater());
  Layout sorted{
      .offset = layout.offset, .rank = static_cast<int>(axes.size()), .type = layout.type};
  for (int d = 0; d < sorted.rank; ++d) std::tie(sorted.strides[d], sorted.extents[d]) = axes[d];
  return sorted;
}

Layout part_of(Layout layout, const Box& box) {
  for (int d = 0; d < layout.rank; ++d) {
    layout.offset += box.lo[d] * layout.strides[d] * element_bytes(layout);
    layout.extents[d] = box.extent(d);
  }
  return row_major(layout);
}

bool may_share_bytes(const Layout& a, const Layout& b) {
  if (!bytes_of(a).overlaps(bytes_of(b))) return false;
  for (int d = 0; d < a.rank; ++d) {
    const std::int64_t pitch = a.strides[d] * element_bytes(a);
    if (pitch == 0) continue;
    const Interval mine = residues(a, pitch);
    const Interval theirs = residues(b, pitch);
    if (mine.hi <= pitch && theirs.hi <= pitch && !mine.overlaps(theirs)) return false;
  }
  return true;
}

}  // namespace sennit::ir
