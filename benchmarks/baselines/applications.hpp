// Whole programs, and atomics, as a careful user would write them with OpenMP.
#pragma once

#include "benchmarks/baselines/baselines.hpp"

namespace sennit::bench {

struct EpSums {
  double x;
  double y;
  Count pairs_kept;
};
EpSums nas_ep_loops(Count batches, Count batch, std::uint64_t seed);

/// `work` has room for five vectors. Returns zeta.
double nas_cg_loops(const CsrArrays& matrix, double shift, int rounds, int steps, double* work);

struct MgLevel {
  Count n;
  double* r;
  double* z;
};
/// The levels run from n points down to 2. Returns the residual's norm.
double nas_mg_loops(const MgLevel* levels, const double* v, int cycles);

struct IsArrays {
  int count;
  int bound;
  int* keys;
  int* below;
  const int* probes;  // five
  int* ranks;         // five a round
};
void nas_is_loops(const IsArrays& arrays, int rounds);

/// Each set of vectors is all x, then all y, then all z.
struct Atoms {
  int count;
  int cells;
  double box, cutoff, dt;
  double *x, *v, *f, *spare;
  int *cell, *first, *place;
};
/// Returns the potential energy.
double lennard_jones_loops(const Atoms& atoms);

void histogram_loops(Count n, const std::int32_t* where, std::int32_t* counts);
void scatter_add_loops(Count n, const std::int32_t* where, const double* values, double* sums);

}  // namespace sennit::bench
