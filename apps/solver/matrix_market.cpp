#include "apps/solver/matrix_market.hpp"

#include <algorithm>
#include <cmath>

#include "apps/solver/matrix_market_reader.hpp"

namespace sennit::app {
namespace {

/// Assembly leaves rounding errors of about this size between an entry and its mirror image.
constexpr double symmetry_tolerance = 1e-12;
/// Up to this size, a mostly empty matrix is left for the solver to find singular.
constexpr std::int64_t small_size = 1 << 16;

template <class Visit>
void for_each_entry(const SparseMatrix& matrix, const Visit& visit) {
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    for (std::int64_t k = matrix.start[row]; k < matrix.start[row + 1]; ++k) {
      visit(row, std::int64_t{matrix.column[k]}, matrix.value[k]);
    }
  }
}

void check_symmetric(const std::string& path, const SparseMatrix& matrix) {
  for_each_entry(matrix, [&](std::int64_t i, std::int64_t j, double value) {
    const double mirror = matrix.at(j, i);
    if (mirror == value) return;
    const double diagonal =
        std::sqrt(std::abs(matrix.at(i, i))) * std::sqrt(std::abs(matrix.at(j, j)));
    if (std::abs(value - mirror) <= symmetry_tolerance * std::max(std::abs(value), diagonal))
      return;
    reject("{}: the matrix is not symmetric: entry ({}, {}) is {} but entry ({}, {}) is {}", path,
           i + 1, j + 1, value, j + 1, i + 1, mirror);
  });
}

/// Either triangle will do, but mirroring both would double the values.
void check_one_triangle(const std::string& path, std::int64_t rows,
                        const std::vector<Entry>& entries) {
  if (std::ranges::all_of(entries, [](const Entry& entry) { return entry.row >= entry.column; }))
    return;
  const SparseMatrix stored = assemble(rows, entries);
  for_each_entry(stored, [&](std::int64_t i, std::int64_t j, double value) {
    if (i == j || value == 0 || stored.at(j, i) == 0) return;
    reject(
        "{}: the banner says symmetric, but both ({}, {}) and ({}, {}) are stored; if the file "
        "holds "
        "the whole matrix, change symmetric to general",
        path, i + 1, j + 1, j + 1, i + 1);
  });
}

}  // namespace

SparseMatrix read_matrix(const std::string& path) {
  MatrixMarketReader reader(path);
  const std::int64_t rows = reader.rows();
  if (rows != reader.columns()) {
    reader.lines().fail("the matrix is rectangular ({} x {}); it must be square", rows,
                        reader.columns());
  }
  if (rows > small_size && rows / 2 > reader.declared_entries()) {
    reader.lines().fail(
        "the size line gives {} rows but only {} entries, so most rows would be empty", rows,
        reader.declared_entries());
  }
  std::vector<Entry> entries = reader.read_entries();
  if (reader.symmetric()) {
    check_one_triangle(path, rows, entries);
    for (std::size_t k = 0, stored = entries.size(); k < stored; ++k) {
      const auto [row, column, value] = entries[k];
      if (row != column) entries.push_back({column, row, value});
    }
  }
  SparseMatrix matrix = assemble(rows, entries);
  for_each_entry(matrix, [&](std::int64_t i, std::int64_t j, double value) {
    if (!std::isfinite(value))
      reject("{}: the duplicates of entry ({}, {}) overflow when summed", path, i + 1, j + 1);
  });
  if (!reader.symmetric()) check_symmetric(path, matrix);
  return matrix;
}

std::vector<double> read_vector(const std::string& path, std::int64_t length) {
  MatrixMarketReader reader(path);
  if (std::min(reader.rows(), reader.columns()) != 1 ||
      reader.rows() * reader.columns() != length) {
    reader.lines().fail("the right-hand side is {} x {}, but the matrix needs {} rows and 1 column",
                        reader.rows(), reader.columns(), length);
  }
  std::vector<double> values(length);
  for (const Entry& entry : reader.read_entries()) {
    const std::int32_t k = std::max(entry.row, entry.column);
    values[k] += entry.value;
    if (!std::isfinite(values[k]))
      reject("{}: the duplicates of entry {} overflow when summed", path, k + 1);
  }
  return values;
}

std::string format_vector(const std::vector<double>& values) {
  std::string text = fmt::format("%%MatrixMarket matrix array real general\n{} 1\n", values.size());
  for (const double value : values) fmt::format_to(std::back_inserter(text), "{}\n", value);
  return text;
}

}  // namespace sennit::app
