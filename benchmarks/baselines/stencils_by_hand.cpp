#include "benchmarks/baselines/simd.hpp"

namespace sennit::bench {
namespace {

/// The pack that starts `By` elements into `first`, and goes on into `second`.
template <Count By>
Pack shifted(Pack first, Pack second) {
#if defined(__AVX512F__)
  return __builtin_shufflevector(first, second, By, By + 1, By + 2, By + 3, By + 4, By + 5, By + 6,
                                 By + 7);
#elif defined(__AVX__)
  return __builtin_shufflevector(first, second, By, By + 1, By + 2, By + 3);
#else
  return __builtin_shufflevector(first, second, By, By + 1);
#endif
}

/// Stores `value(k, left, middle, right)` over [lo, hi), at least a pack long, with those three
/// from around `from + k`. In the middle it is aligned, and loads each pack once; the ends overlap
/// that.
template <class Value>
void store_run(double* to, const double* from, Count lo, Count hi, Value value) {
  const auto plainly = [&](Count k) {
    store(to + k, value(k, load(from + k - 1), load(from + k), load(from + k + 1)));
  };
  plainly(lo);
  Count k = (lo / width + 1) * width;
  for (Pack before = load(from + k - width), here = load(from + k); k + 2 * width <= hi + 1;
       k += width) {
    const Pack next = load(from + k + width);
    store(to + k, value(k, shifted<width - 1>(before, here), here, shifted<1>(here, next)));
    before = here;
    here = next;
  }
  if (k + width < hi) plainly(k);
  plainly(hi - width);
}

void heat_row(Count side, double* u, double* v, int step, Count row) {
  const double* from = step % 2 == 0 ? u : v;
  store_run(step % 2 == 0 ? v : u, from, row * side + 1, (row + 1) * side - 1,
            [=](Count k, Pack left, Pack middle, Pack right) {
              return 0.2 * (middle + load(from + k - side) + load(from + k + side) + left + right);
            });
}

}  // namespace

void launches_by_hand(Count n, double* p, double* q, bool threaded) {
  region(threaded, [=](Team& team) {
    const Count lo = team.begin(1, n - 1, width);
    const Count hi = team.end(1, n - 1, width);
    for (int step = 0; step < launch_count; ++step) {
      const double* from = step % 2 == 0 ? p : q;
      const auto mean = [](Count, Pack left, Pack, Pack right) { return (left + right) / 2; };
      if (lo < hi) store_run(step % 2 == 0 ? q : p, from, lo, hi, mean);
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
