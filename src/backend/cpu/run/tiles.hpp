#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "ir/reduction.hpp"

namespace sennit::backend::cpu {

/// A range's rows, each cut into runs of one length, and the runs numbered row by row.
class Runs {
 public:
  Runs(const ir::Box& range, std::int64_t length)
      : range_(range),
        length_(length),
        per_row_(ceil_div(range.extent(range.rank - 1), length)),
        count_(ir::count_runs(range, length)) {}

  [[nodiscard]] const ir::Box& range() const { return range_; }
  [[nodiscard]] std::int64_t count() const { return count_; }

  /// Covers `count` runs from `first` with boxes, in order: `visit(lo, hi, runs before this box)`.
  template <class Visit>
  void for_each_box(std::int64_t first, std::int64_t count, const Visit& visit) const {
    const int last = range_.rank - 1;
    std::array<std::int64_t, ir::max_rank> lo;
    std::array<std::int64_t, ir::max_rank> hi;
    for (std::int64_t done = 0; done < count;) {
      std::int64_t column = first + done;
      if (last > 0) {
        std::int64_t row = column / per_row_;
        column %= per_row_;
        for (int d = last - 1; d >= 0; --d) {
          lo[d] = range_.lo[d] + (d > 0 ? row % range_.extent(d) : row);
          hi[d] = lo[d] + 1;
          if (d > 0) row /= range_.extent(d);
        }
      }
      std::int64_t taken = std::min(count - done, per_row_ - column);
      lo[last] = range_.lo[last] + column * length_;
      hi[last] = column + taken == per_row_ ? range_.hi[last] : lo[last] + taken * length_;
      if (last > 0 && taken == per_row_) {
        const std::int64_t rows =
            std::min((count - done) / per_row_, range_.hi[last - 1] - lo[last - 1]);
        hi[last - 1] = lo[last - 1] + rows;
        taken *= rows;
      }
      visit(lo.data(), hi.data(), done);
      done += taken;
    }
  }

 private:
  ir::Box range_;
  std::int64_t length_;
  std::int64_t per_row_;
  std::int64_t count_;
};

}  // namespace sennit::backend::cpu
