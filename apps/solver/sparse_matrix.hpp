#pragma once

#include <cstdint>
#include <vector>

namespace sennit::app {

/// Indexed from 0.
struct Entry {
  std::int32_t row;
  std::int32_t column;
  double value;
};

/// Which of a matrix's rows a rank holds.
struct Share {
  Share(std::int64_t of_rows, int rank, int ranks)
      : all(of_rows), first(of_rows * rank / ranks), end(of_rows * (rank + 1) / ranks) {}
  [[nodiscard]] bool holds(std::int64_t row) const { return first <= row && row < end; }

  std::int64_t all;
  std::int64_t first;
  std::int64_t end;
};

/// Some rows of a square matrix, compressed, with each row's columns in order. Rows and columns are
/// numbered as in the whole.
struct SparseMatrix {
  Share share;
  std::vector<std::int64_t> start{0};
  std::vector<std::int32_t> column;
  std::vector<double> value;

  /// Those held.
  [[nodiscard]] std::int64_t rows() const { return std::ssize(start) - 1; }
  /// Null if nothing is stored there.
  [[nodiscard]] const double* find(std::int64_t row, std::int64_t at_column) const;
  [[nodiscard]] double at(std::int64_t row, std::int64_t at_column) const {
    const double* found = find(row, at_column);
    return found ? *found : 0;
  }
};

/// Of the entries in those rows. Sums duplicates, in the order given.
SparseMatrix assemble(const Share& share, const std::vector<Entry>& entries);

/// The seven-point Laplacian on a cube, with zero on the boundary.
SparseMatrix poisson_3d(std::int64_t side, int rank, int ranks);

/// The matrix times a vector of ones.
std::vector<double> row_sums(const SparseMatrix& matrix);

}  // namespace sennit::app
