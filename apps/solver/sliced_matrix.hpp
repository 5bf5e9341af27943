// A sparse matrix in slices of rows, each stored as the diagonals that it has. A product then needs
// no column for each entry, and is vector code with no gathers.
#pragma once

#include <algorithm>
#include <optional>
#include <sennit/sennit.hpp>
#include <span>
#include <vector>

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
    std::vector<std::int64_t> firsts{0}, offsets;
    for (std::int64_t top = 0; top < rows; top += height) {
      std::vector<std::int64_t> own;
      for (std::int64_t row = top; row < std::min(top + height, rows); ++row) {
        for (Start k = start[row]; k < start[row + 1]; ++k) own.push_back(column[k] - row);
      }
      std::ranges::sort(own);
      std::ranges::unique_copy(own, std::back_inserter(offsets));
      firsts.push_back(std::ssize(offsets));
      if (4 * height * std::ssize(offsets) > 5 * std::ssize(value)) return std::nullopt;
    }

    SlicedMatrix matrix(firsts, offsets);
    double* const values = matrix.value_.host().data();
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto first = offsets.begin() + firsts[row / height];
      const auto end = offsets.begin() + firsts[row / height + 1];
      for (Start k = start[row]; k < start[row + 1]; ++k) {
        const auto diagonal = std::lower_bound(first, end, column[k] - row) - offsets.begin();
        values[diagonal * height + row % height] = value[k];
      }
    }
    return matrix;
  }

  [[nodiscard]] Val<double> times(const Index& row, const View<double>& vector) const {
    const Index slice = row / height, place = row % height;
    Val<double> sum = 0;
    for (const Index k : serial(first_(slice), first_(slice + 1))) {
      const Index column = row + offset_(k);
      const Val<double> entry = value_(k, place);
      if_((column >= 0) & (column < vector.size()), [&] { sum += entry * vector(column); });
    }
    return sum;
  }

 private:
  static constexpr std::int64_t height = 32;
  static constexpr std::int64_t least_rows = 8 * height;

  SlicedMatrix(const std::vector<std::int64_t>& firsts, const std::vector<std::int64_t>& offsets)
      : first_("first diagonal", firsts.size()),
        offset_("offset", offsets.size()),
        value_("value", offsets.size(), height) {
    std::ranges::copy(firsts, first_.host().data());
    std::ranges::copy(offsets, offset_.host().data());
  }

  View<std::int64_t> first_;   // by slice
  View<std::int64_t> offset_;  // by diagonal: its column minus its row
  View<double, 2> value_;
};

}  // namespace sennit::app
