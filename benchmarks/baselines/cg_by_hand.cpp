// Three passes in one region: the product with its dot; r with its dot; then x and p together.
#include "benchmarks/baselines/simd.hpp"

namespace sennit::bench {
namespace {

constexpr Count prefetch_distance = 512;

/// The rest of an iteration, on [lo, hi): a multiple of four packs.
double update(Team& team, CgVectors v, double pq, Count lo, Count hi) {
  const double alpha = v.rr / team.sum(pq);
  const double rr = team.sum(sum_packs(lo, hi, [=](Count i, Pack& sum) {
    const Pack r = load(v.r + i) - alpha * load(v.q + i);
    store(v.r + i, r);
    sum += r * r;
  }));
  const double beta = rr / v.rr;
  for (Count i = lo; i < hi; i += width) {
    const Pack p = load(v.p + i);
    store(v.x + i, load(v.x + i) + alpha * p);
    store(v.p + i, load(v.r + i) + beta * p);
  }
  return team.self() == 0 ? rr : 0;
}

}  // namespace

// The border holds zeros, so whole aligned rows can be swept.
void cg_stencil_by_hand(Count side, CgVectors& vectors, bool threaded) {
  vectors.rr = region(threaded, [side, v = vectors](Team& team) {
    const Count lo = team.begin(1, side - 1) * side;
    const Count hi = team.end(1, side - 1) * side;
    double pq = 0;
    for (Count row = lo; row < hi; row += side) {
      pq += sum_packs(row, row + side, [=](Count k, Pack& sum) {
        const double* at = v.p + k;
        const Pack q =
            4 * load(at) - load(at - side) - load(at + side) - load(at - 1) - load(at + 1);
        store(v.q + k, q);
        sum += load(at) * q;
      });
      v.q[row] = v.q[row + side - 1] = 0;
    }
    return update(team, v, pq, lo, hi);
  });
}

void cg_sparse_by_hand(const CsrArrays& matrix, CgVectors& vectors, bool threaded) {
  vectors.rr = region(threaded, [a = matrix, v = vectors](Team& team) {
    const Count lo = team.begin(0, a.rows, 4 * width);
    const Count hi = team.end(0, a.rows, 4 * width);
    const auto term = [&](Count k) { return a.value[k] * v.p[a.column[k]]; };
    double pq = 0;
    for (Count i = lo; i < hi; ++i) {
      double even = 0;  // two sums, which Sennit's fixed order does not allow it
      double odd = 0;
      Count k = a.start[i];
      const Count end = a.start[i + 1];
      for (; k + 8 <= end; k += 8) {
        __builtin_prefetch(a.value + k + prefetch_distance);
        __builtin_prefetch(a.column + k + prefetch_distance);
        even += (term(k) + term(k + 1)) + (term(k + 2) + term(k + 3));
        odd += (term(k + 4) + term(k + 5)) + (term(k + 6) + term(k + 7));
      }
      for (; k < end; ++k) odd += term(k);
      v.q[i] = even + odd;
      pq += v.p[i] * v.q[i];
    }
    return update(team, v, pq, lo, hi);
  });
}

}  // namespace sennit::bench
