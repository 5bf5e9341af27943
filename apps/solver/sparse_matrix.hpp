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

/// A square matrix in compressed rows, with each row's columns in order.
struct SparseMatrix {
  std::vector<std::int64_t> start{0};
  std::vector<std::int32_t> column;
  std::vector<double> value;

  [[nodiscard]] std::int64_t rows() const { return std::ssize(start) - 1; }
  /// Null if nothing is stored there.
  [[nodiscard]] const double* find(std::int64_t row, std::int64_t at_column) const;
  [[nodiscard]] double at(std::int64_t row, std::int64_t at_column) const {
    const double* found = find(row, at_column);
    return found ? *found : 0;
  }
};

/// Sums duplicates, in the order given.
SparseMatrix assemble(std::int64_t rows, const std::vector<Entry>& entries);

/// The seven-point Laplacian on a cube, with zero on the boundary.
SparseMatrix poisson_3d(std::int64_t side);

/// The matrix times a vector of ones.
std::vector<double> row_sums(const SparseMatrix& matrix);

}  // namespace sennit::app
