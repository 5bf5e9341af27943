#include "benchmarks/baselines/simd.hpp"

namespace sennit::bench {
namespace {

/// Stores `value(k)` over [lo, hi), at least a pack long: aligned in the middle, and overlapping at
/// the ends. `value` must not read `to`.
template <class Value>
void store_run(double* to, Count lo, Count hi, Value value) {
  store(to + lo, value(lo));
  for (Count k = (lo / width + 1) * width; k + width < hi; k += width) store(to + k, value(k));
  store(to + hi - width, value(hi - width));
}

void heat_row(Count side, double* u, double* v, int step, Count row) {
  const double* from = step % 2 == 0 ? u : v;
  store_run(step % 2 == 0 ? v : u, row * side + 1, (row + 1) * side - 1, [=](Count k) {
    const double* at = from + k;
    return 0.2 * (load(at) + load(at - side) + load(at + side) + load(at - 1) + load(at + 1));
  });
}

}  // namespace

void launches_by_hand(Count n, double* p, double* q, bool threaded) {
  region(threaded, [=](Team& team) {
    const Count lo = team.begin(1, n - 1, width);
    const Count hi = team.end(1, n - 1, width);
    for (int step = 0; step < launch_count; ++step) {
      const double* from = step % 2 == 0 ? p : q;
      const auto mean = [=](Count i) { return (load(from + i - 1) + load(from + i + 1)) / 2; };
      if (lo < hi) store_run(step % 2 == 0 ? q : p, lo, hi, mean);
      team.barrier();
    }
    return 0.0;
  });
}

// Each thread takes a band through all the steps as a wavefront, losing a row a step at each edge
// that it shares. Then the wedges left between bands are filled in.
void heat_by_hand(Count side, double* u, double* v, bool threaded) {
  const bool bands_fit = side / omp_get_max_threads() > Count{2} * heat_steps + 2;
  region(threaded && bands_fit, [=](Team& team) {
    const Count lo = team.begin(1, side - 1);
    const Count hi = team.end(1, side - 1);
    const bool first = team.self() == 0;
    const bool last = team.self() == team.size() - 1;
    for (Count front = lo; front < hi + heat_steps; ++front) {
      for (int step = 0; step < heat_steps; ++step) {
        const Count row = front - step;
        if (row >= (first ? lo : lo + step) && row < (last ? hi : hi - step))
          heat_row(side, u, v, step, row);
      }
    }
    team.barrier();
    for (int step = 1; step < heat_steps && !first; ++step) {
      for (Count row = lo - step; row < lo + step; ++row) heat_row(side, u, v, step, row);
    }
    return 0.0;
  });
}

}  // namespace sennit::bench
