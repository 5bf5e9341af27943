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
      visit(matrix.share.first + row, std::int64_t{matrix.column[k]}, matrix.value[k]);
    }
  }
}

/// A rank's entries, and those that face them across the diagonal.
class Stored {
 public:
  Stored(const Share& share, const std::vector<Entry>& entries)
      : matrix(assemble(share, entries)), facing_{share} {
    std::vector<Entry> mirrored;
    for (const auto& [row, column, value] : entries) {
      if (!share.holds(row)) mirrored.push_back({column, row, value});
    }
    facing_ = assemble(share, mirrored);
  }

  [[nodiscard]] double mirror_of(std::int64_t i, std::int64_t j) const {
    return matrix.share.holds(j) ? matrix.at(j, i) : facing_.at(i, j);
  }

  SparseMatrix matrix;

 private:
  SparseMatrix facing_;  // transposed
};

void check_symmetric(const std::string& path, const Stored& stored,
                     const std::vector<double>& diagonals) {
  for_each_entry(stored.matrix, [&](std::int64_t i, std::int64_t j, double value) {
    const double mirror = stored.mirror_of(i, j);
    if (mirror == value) return;
    const double diagonal = std::sqrt(std::abs(diagonals[i])) * std::sqrt(std::abs(diagonals[j]));
    if (std::abs(value - mirror) <= symmetry_tolerance * std::max(std::abs(value), diagonal))
      return;
    reject("{}: the matrix is not symmetric: entry ({}, {}) is {} but entry ({}, {}) is {}", path,
           i + 1, j + 1, value, j + 1, i + 1, mirror);
  });
}

/// Either triangle will do, but mirroring both would double the values.
void check_one_triangle(const std::string& path, const Share& share,
                        const std::vector<Entry>& entries) {
  if (std::ranges::all_of(entries, [](const Entry& entry) { return entry.row >= entry.column; }))
    return;
  const Stored stored(share, entries);
  for_each_entry(stored.matrix, [&](std::int64_t i, std::int64_t j, double value) {
    if (i == j || value == 0 || stored.mirror_of(i, j) == 0) return;
    reject(
        "{}: the banner says symmetric, but both ({}, {}) and ({}, {}) are stored; if the file "
        "holds the whole matrix, change symmetric to general",
        path, i + 1, j + 1, j + 1, i + 1);
  });
}

void check_finite(const std::string& path, const SparseMatrix& matrix) {
  for_each_entry(matrix, [&](std::int64_t i, std::int64_t j, double value) {
    if (!std::isfinite(value))
      reject("{}: the duplicates of entry ({}, {}) overflow when summed", path, i + 1, j + 1);
  });
}

}  // namespace

SparseMatrix read_matrix(const std::string& path, int rank, int ranks) {
  MatrixMarketReader reader(path);
  if (reader.is_vector())
    reject("{}: this is a vector, and not a matrix; give a right-hand side with --rhs", path);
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
  const Share share(rows, rank, ranks);
  std::vector<Entry> entries;
  std::vector<double> diagonals;
  reader.read_entries([&](const Entry& entry) {
    if (share.holds(entry.row) || share.holds(entry.column)) entries.push_back(entry);
    if (reader.symmetric() || entry.row != entry.column) return;
    diagonals.resize(std::max<std::size_t>(diagonals.size(), entry.row + 1));
    diagonals[entry.row] += entry.value;
  });
  if (!reader.symmetric()) {
    Stored stored(share, entries);
    check_finite(path, stored.matrix);
    diagonals.resize(rows);
    check_symmetric(path, stored, diagonals);
    return std::move(stored.matrix);
  }
  check_one_triangle(path, share, entries);
  for (std::size_t k = 0, stored = entries.size(); k < stored; ++k) {
    const auto [row, column, value] = entries[k];
    if (row != column) entries.push_back({column, row, value});
  }
  SparseMatrix matrix = assemble(share, entries);
  check_finite(path, matrix);
  return matrix;
}

std::vector<double> read_vector(const std::string& path, const Share& share) {
  const std::int64_t length = share.all;
  MatrixMarketReader reader(path);
  if (std::min(reader.rows(), reader.columns()) != 1 ||
      reader.rows() * reader.columns() != length) {
    reader.lines().fail("the right-hand side is {} x {}, but the matrix needs {} rows and 1 column",
                        reader.rows(), reader.columns(), length);
  }
  std::vector<double> values(share.end - share.first);
  reader.read_entries([&](const Entry& entry) {
    const std::int32_t k = std::max(entry.row, entry.column);
    if (!share.holds(k)) return;
    double& value = values[k - share.first];
    value += entry.value;
    if (!std::isfinite(value))
      reject("{}: the duplicates of entry {} overflow when summed", path, k + 1);
  });
  return values;
}

std::string format_vector(const std::vector<double>& values) {
  std::string text = fmt::format("%%MatrixMarket matrix array real general\n{} 1\n", values.size());
  for (const double value : values) fmt::format_to(std::back_inserter(text), "{}\n", value);
  return text;
}

}  // namespace sennit::app
