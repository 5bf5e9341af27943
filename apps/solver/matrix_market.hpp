// A linear system's parts, from and to Matrix Market files.
#pragma once

#include <string>
#include <vector>

#include "apps/reject.hpp"
#include "apps/solver/sparse_matrix.hpp"

namespace sennit::app {

/// A rank's share. Rejects a matrix that is not real, square and symmetric.
SparseMatrix read_matrix(const std::string& path, int rank, int ranks);

/// That share of one column, or one row.
std::vector<double> read_vector(const std::string& path, const Share& share);

/// With the digits to read each value back exactly.
std::string format_vector(const std::vector<double>& values);

}  // namespace sennit::app
