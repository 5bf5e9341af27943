#include "apps/solver/sparse_matrix.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/reject.hpp"

namespace sennit::app {

const double* SparseMatrix::find(std::int64_t row, std::int64_t at_column) const {
  row -= share.first;
  const auto last = column.begin() + start[row + 1];
  const auto found = std::lower_bound(column.begin() + start[row], last, at_column);
  return found != last && *found == at_column ? &value[found - column.begin()] : nullptr;
}

SparseMatrix assemble(const Share& share, const std::vector<Entry>& entries) {
  const std::int64_t rows = share.end - share.first;
  std::vector<std::int64_t> next(rows + 1);
  for (const Entry& entry : entries) {
    if (share.holds(entry.row)) ++next[entry.row - share.first + 1];
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<Entry> by_row(next.back());
  for (const Entry& entry : entries) {
    if (share.holds(entry.row)) by_row[next[entry.row - share.first]++] = entry;
  }

  SparseMatrix matrix{share};
  auto first = by_row.begin();
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto last = by_row.begin() + next[row];
    std::ranges::stable_sort(first, last, {}, &Entry::column);
    for (auto entry = first; entry != last; ++entry) {
      if (entry != first && entry->column == matrix.column.back()) {
        matrix.value.back() += entry->value;
      } else {
        matrix.column.push_back(entry->column);
        matrix.value.push_back(entry->value);
      }
    }
    matrix.start.push_back(std::ssize(matrix.column));
    first = last;
  }
  return matrix;
}

SparseMatrix poisson_3d(std::int64_t side, int rank, int ranks) {
  constexpr std::int64_t bytes_per_row = 160;  // the matrix and the solver's vectors
  const Share share(side * side * side, rank, ranks);
  const std::int64_t rows = share.end - share.first;
  if (rows * bytes_per_row / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES)) {
    reject("poisson3d:{} needs about {} GiB, which is more memory than this machine has", side,
           rows * bytes_per_row >> 30);
  }
  SparseMatrix matrix{share};
  matrix.start.reserve(rows + 1);
  matrix.column.reserve(7 * rows);
  matrix.value.reserve(7 * rows);
  for (std::int64_t row = share.first; row < share.end; ++row) {
    const auto add = [&](std::int64_t column, double value) {
      matrix.column.push_back(static_cast<std::int32_t>(column));
      matrix.value.push_back(value);
    };
    for (const std::int64_t step : {side * side, side, std::int64_t{1}}) {
      if (row / step % side > 0) add(row - step, -1);
    }
    add(row, 6);
    for (const std::int64_t step : {std::int64_t{1}, side, side * side}) {
      if (row / step % side < side - 1) add(row + step, -1);
    }
    matrix.start.push_back(std::ssize(matrix.column));
  }
  return matrix;
}

std::vector<double> row_sums(const SparseMatrix& matrix) {
  std::vector<double> sums;
  const auto values = matrix.value.begin();
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    sums.push_back(
        std::accumulate(values + matrix.start[row], values + matrix.start[row + 1], 0.0));
    if (!std::isfinite(sums.back()))
      reject("the sum of row {} overflows; give a right-hand side with --rhs",
             matrix.share.first + row + 1);
  }
  return sums;
}

}  // namespace sennit::app
