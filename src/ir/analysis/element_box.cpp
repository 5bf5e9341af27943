#include "ir/analysis/element_box.hpp"

#include <algorithm>

#include "support/rounding.hpp"

namespace sennit::ir {
namespace {

using Coordinates = std::array<std::int64_t, max_rank>;

/// Empty unless `bytes` is a whole number of elements.
std::optional<Coordinates> coordinates_of(std::int64_t bytes, const Layout& array) {
  if (bytes < 0 || bytes % element_bytes(array) != 0) return std::nullopt;
  Coordinates at{};
  for (int d = 0; d < array.rank; ++d) {
    const std::int64_t pitch = array.strides[d] * element_bytes(array);
    at[d] = bytes / pitch;
    bytes %= pitch;
  }
  return at;
}

/// Empty if the footprint runs over the end of a row.
std::optional<ElementBox> within_rows(const Footprint& footprint, const Box& range,
                                      const Layout& array) {
  const std::int64_t element = element_bytes(array);
  const std::int64_t width = footprint.first.hi - footprint.first.lo;
  std::vector<std::pair<std::int64_t, std::int64_t>> moves{{element, width / element - 1}};
  std::int64_t start = footprint.first.lo;
  for (int d = 0; d < range.rank; ++d) {
    if (footprint.step[d] == 0) continue;
    moves.emplace_back(std::abs(footprint.step[d]), range.extent(d) - 1);
    start += std::min<std::int64_t>(footprint.step[d], 0) * (range.extent(d) - 1);
  }
  const std::optional<Coordinates> lo = coordinates_of(start, array);
  if (!lo || width % element != 0) return std::nullopt;

  ElementBox found{{.lo = *lo, .hi = *lo, .rank = array.rank}, true};
  for (int d = 0; d < array.rank; ++d) ++found.box.hi[d];
  std::ranges::sort(moves);
  for (const auto& [bytes, count] : moves) {
    const std::optional<Coordinates> by = coordinates_of(bytes, array);
    if (!by) return std::nullopt;
    found.is_full &= std::ranges::count(*by, 0) == max_rank - 1;
    for (int d = 0; d < array.rank; ++d) {
      found.is_full &= (*by)[d] <= found.box.extent(d);
      found.box.hi[d] += (*by)[d] * count;
    }
  }
  for (int d = 0; d < array.rank; ++d) {
    if (found.box.hi[d] > array.extents[d]) return std::nullopt;
  }
  return found;
}

}  // namespace

ElementBox elements_touched(const Footprint& footprint, const Box& range, const Layout& array) {
  if (const auto found = within_rows(footprint, range, array)) return *found;
  const std::int64_t pitch = array.strides[0] * element_bytes(array);
  ElementBox rows{{.hi = array.extents, .rank = array.rank}};
  rows.box.lo[0] = floor_div(footprint.hull.lo, pitch);
  rows.box.hi[0] = ceil_div(footprint.hull.hi, pitch);
  rows.is_full =
      footprint.dense && footprint.hull.lo % pitch == 0 && footprint.hull.hi % pitch == 0;
  return rows;
}

}  // namespace sennit::ir
