#pragma once

#include <cstdint>
#include <functional>
#include <sennit/comm.hpp>
#include <string>
#include <vector>

#include "apps/solver/sparse_matrix.hpp"

namespace sennit::app {

struct Limits {
  double tolerance;  // on |b - A x| / |b|
  std::int64_t iterations;
};

struct Solution {
  std::vector<double> x;  // this rank's share
  std::int64_t iterations = 0;
  double relative_residual = 0;  // recomputed from x
  std::string problem;           // why it did not converge
  GraphStats stats;              // of one iteration
  std::string explanation;

  [[nodiscard]] bool converged() const { return problem.empty(); }
};

using Progress = std::function<void(std::int64_t iterations, double relative_residual)>;

/// Jacobi-preconditioned conjugate gradients, from x = 0.
Solution solve(const Communicator& ranks, SparseMatrix matrix, std::vector<double> b,
               const Limits& limits, const Progress& progress);

/// Tunes the graph that `solve` runs for this matrix. Rejects one that it would break down on.
TuneReport tune_solver(const Communicator& ranks, SparseMatrix matrix, const TuneOptions& options);

}  // namespace sennit::app
