#pragma once

#include <charconv>
#include <sennit/comm.hpp>

#include "apps/reject.hpp"
#include "apps/solver/sparse_matrix.hpp"

namespace sennit::app {

/// This rank's share of what --problem names.
inline SparseMatrix generate_problem(std::string_view problem, const Communicator& ranks) {
  constexpr std::string_view prefix = "poisson3d:";
  constexpr int largest_side = 1290;  // its cube fits in 31 bits
  int side = 0;
  const char* end = problem.data() + problem.size();
  const bool parsed = problem.starts_with(prefix) &&
                      std::from_chars(problem.data() + prefix.size(), end, side).ptr == end;
  if (!parsed || side < 1 || side > largest_side) {
    reject("--problem {}: expected poisson3d:N, with N from 1 to {}", problem, largest_side);
  }
  return poisson_3d(side, ranks.rank(), ranks.size());
}

}  // namespace sennit::app
