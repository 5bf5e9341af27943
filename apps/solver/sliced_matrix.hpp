// A sparse matrix in slices of rows, each stored as the diagonals that it has. A product then needs
// no column for each entry, and is vector code with no gathers. Where a diagonal mirrors one above
// the main diagonal, the two share their values, so only half of a symmetric matrix comes from
// memory.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <sennit/sennit.hpp>
#include <span>
#include <vector>

#include "apps/solver/copy_in.hpp"

namespace sennit::app {

class SlicedMatrix {
 public:
  /// Of a square matrix in compressed rows, with no duplicates. Empty if the zeros that fill the
  /// diagonals would take more room than the columns did.
  template <class Start>
  static std::optional<SlicedMatrix> of(std::span<const Start> start,
                                        std::span<const std::int32_t> column,
                                        std::span<const double> value) {
    const std::int64_t rows = std::ssize(start) - 1;
    if (rows < least_rows) return std::nullopt;
    Slices slices;
    for (std::int64_t top = 0; top < rows; top += height) {
      std::vector<std::int64_t> own;
      for (std::int64_t row = top; row < std::min(top + height, rows); ++row) {
        for (Start k = start[row]; k < start[row + 1]; ++k) own.push_back(column[k] - row);
      }
      std::ranges::sort(own);
      std::ranges::unique_copy(own, std::back_inserter(slices.offsets));
      slices.firsts.push_back(std::ssize(slices.offsets));
      if (4 * height * std::ssize(slices.offsets) > 5 * std::ssize(value)) return std::nullopt;
    }

    slices.values.resize(slices.offsets.size() * height);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (Start k = start[row]; k < start[row + 1]; ++k) {
        if (const auto diagonal = slices.find(row, column[k] - row))
          slices.values[*diagonal * height + row % height] = value[k];
      }
    }
    return SlicedMatrix(std::move(slices));
  }

  [[nodiscard]] Val<double> times(const Index& row, const View<double>& vector) const {
    const Index slice = row / height, place = row % height;
    Val<double> sum = 0;
    for (const Index k : serial(first_(slice), first_(slice + 1))) {
      const Index column = row + offset_(k);
      const Val<double> entry = value_(start_(k) + place);
      if_((column >= 0) & (column < vector.size()), [&] { sum += entry * vector(column); });
    }
    return sum;
  }

 private:
  static constexpr std::int64_t height = 32;
  static constexpr std::int64_t least_rows = 8 * height;

  struct Slices {
    /// Which diagonal of the row's slice has that offset.
    [[nodiscard]] std::optional<std::int64_t> find(std::int64_t row, std::int64_t offset) const {
      const auto end = offsets.begin() + firsts[row / height + 1];
      const auto found = std::lower_bound(offsets.begin() + firsts[row / height], end, offset);
      if (found == end || *found != offset) return std::nullopt;
      return found - offsets.begin();
    }

    std::vector<std::int64_t> firsts{0};
    std::vector<std::int64_t> offsets;
    std::vector<double> values;  // `height` for each diagonal
  };

  /// The upper diagonals come first, each offset's end to end, since a mirror image straddles two
  /// slices.
  explicit SlicedMatrix(Slices slices) {
    const std::vector<std::int64_t>& offsets = slices.offsets;
    std::vector<std::int64_t> starts(offsets.size()), by_offset(offsets.size());
    std::vector<double> values;
    const auto store = [&](std::int64_t k) {
      starts[k] = std::ssize(values);
      values.insert(values.end(), &slices.values[k * height], &slices.values[k * height] + height);
    };
    std::iota(by_offset.begin(), by_offset.end(), 0);
    std::ranges::stable_sort(by_offset, {}, [&](std::int64_t k) { return offsets[k]; });
    for (const std::int64_t k : by_offset) {
      if (offsets[k] >= 0) store(k);
    }
    for (std::int64_t slice = 0; slice + 1 < std::ssize(slices.firsts); ++slice) {
      for (std::int64_t k = slices.firsts[slice]; k < slices.firsts[slice + 1] && offsets[k] < 0;
           ++k) {
        const std::int64_t row = slice * height + offsets[k];
        const auto mirror = row >= 0 ? slices.find(row, -offsets[k]) : std::nullopt;
        if (mirror) starts[k] = starts[*mirror] + row % height;
        if (!mirror || starts[k] + height > std::ssize(values) ||
            !std::ranges::equal(std::span(values).subspan(starts[k], height),
                                std::span(slices.values).subspan(k * height, height)))
          store(k);
      }
    }
    slices.values = std::vector<double>();
    first_ = copy_in("first diagonal", std::move(slices.firsts));
    offset_ = copy_in("offset", std::move(slices.offsets));
    start_ = copy_in("start", std::move(starts));
    value_ = copy_in("value", std::move(values));
  }

  View<std::int64_t> first_;   // by slice
  View<std::int64_t> offset_;  // by diagonal: its column minus its row
  View<std::int64_t> start_;   // and where its values are
  View<double> value_;
};

}  // namespace sennit::app
