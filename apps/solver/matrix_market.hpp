// A linear system's parts, from and to Matrix Market files.
#pragma once

#include <string>
#include <vector>

#include "apps/reject.hpp"
#include "apps/solver/sparse_matrix.hpp"

namespace sennit::app {

/// Rejects a matrix that is not real, square and symmetric.
SparseMatrix read_matrix(const std::string& path);

/// One column, or one row, of `length` values.
std::vector<double> read_vector(const std::string& path, std::int64_t length);

/// With the digits to read each value back exactly.
std::string format_vector(const std::vector<double>& values);

}  // namespace sennit::app
