// What users have today: one OpenMP loop for each source loop.
#include <cmath>

#include "benchmarks/baselines/baselines.hpp"

namespace sennit::bench {
namespace {

double dot(Count n, const double* a, const double* b) {
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (Count i = 0; i < n; ++i) sum += a[i] * b[i];
  return sum;
}

/// out = a + factor * b
void add_scaled(Count n, double* out, const double* a, double factor, const double* b) {
#pragma omp parallel for simd
  for (Count i = 0; i < n; ++i) out[i] = a[i] + factor * b[i];
}

double grid_dot(Count side, const double* a, const double* b) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (Count i = 1; i < side - 1; ++i) {
#pragma omp simd reduction(+ : sum)
    for (Count k = i * side + 1; k < (i + 1) * side - 1; ++k) sum += a[k] * b[k];
  }
  return sum;
}

template <class Body>
void over_interior(Count side, Body body) {
#pragma omp parallel for firstprivate(body)
  for (Count i = 1; i < side - 1; ++i) {
#pragma omp simd
    for (Count k = i * side + 1; k < (i + 1) * side - 1; ++k) body(k);
  }
}

void grid_add_scaled(Count side, double* out, const double* a, double factor, const double* b) {
  over_interior(side, [=](Count k) { out[k] = a[k] + factor * b[k]; });
}

void multiply(Count n, double* out, const double* a, const double* b) {
#pragma omp parallel for simd
  for (Count i = 0; i < n; ++i) out[i] = a[i] * b[i];
}

void add(Count n, double* out, const double* a, const double* b) {
#pragma omp parallel for simd
  for (Count i = 0; i < n; ++i) out[i] = a[i] + b[i];
}

}  // namespace

double chain_loops(const ChainArrays& arrays) {
  const auto [n, x, y, a, b, c, d] = arrays;
  add(n, a, x, y);
  multiply(n, b, a, x);
  add_scaled(n, c, b, -0.5, y);
  multiply(n, d, c, a);
  return dot(n, d, d);
}

void launches_loops(Count n, double* p, double* q) {
  for (int step = 0; step < launch_count; ++step) {
    const double* from = step % 2 == 0 ? p : q;
    double* to = step % 2 == 0 ? q : p;
#pragma omp parallel for simd
    for (Count i = 1; i < n - 1; ++i) to[i] = (from[i - 1] + from[i + 1]) / 2;
  }
}

void maths_loops(Count n, const double* x, double* y) {
#pragma omp parallel for simd
  for (Count i = 0; i < n; ++i) y[i] = std::exp(-x[i]) * std::sin(x[i]) + std::log(x[i]);
}

double stream_loops(Count n, double* a, double* b, double* c) {
#pragma omp parallel for simd
  for (Count i = 0; i < n; ++i) c[i] = a[i];
#pragma omp parallel for simd
  for (Count i = 0; i < n; ++i) b[i] = stream_scalar * c[i];
  add(n, c, a, b);
  triad_loops(n, a, b, c);
  return dot(n, a, b);
}

void triad_loops(Count n, double* a, const double* b, const double* c) {
  add_scaled(n, a, b, stream_scalar, c);
}

void heat_loops(Count side, double* u, double* v) {
  for (int step = 0; step < heat_steps; ++step) {
    const double* from = step % 2 == 0 ? u : v;
    double* to = step % 2 == 0 ? v : u;
    over_interior(side, [=](Count k) {
      to[k] = 0.2 * (from[k] + from[k - side] + from[k + side] + from[k - 1] + from[k + 1]);
    });
  }
}

void cg_stencil_loops(Count side, CgVectors& vectors) {
  const auto [x, r, p, q, rr] = vectors;
  over_interior(side, [side, p = p, q = q](Count k) {
    q[k] = 4 * p[k] - p[k - side] - p[k + side] - p[k - 1] - p[k + 1];
  });
  const double alpha = rr / grid_dot(side, p, q);
  grid_add_scaled(side, x, x, alpha, p);
  grid_add_scaled(side, r, r, -alpha, q);
  vectors.rr = grid_dot(side, r, r);
  grid_add_scaled(side, p, r, vectors.rr / rr, p);
}

void cg_sparse_loops(const CsrArrays& matrix, CgVectors& vectors) {
  const CsrArrays a = matrix;
  const CgVectors v = vectors;
#pragma omp parallel for simd
  for (Count i = 0; i < a.rows; ++i) {
    double sum = 0;
    for (Count k = a.start[i]; k < a.start[i + 1]; ++k) sum += a.value[k] * v.p[a.column[k]];
    v.q[i] = sum;
  }
  const double alpha = v.rr / dot(a.rows, v.p, v.q);
  add_scaled(a.rows, v.x, v.x, alpha, v.p);
  add_scaled(a.rows, v.r, v.r, -alpha, v.q);
  vectors.rr = dot(a.rows, v.r, v.r);
  add_scaled(a.rows, v.p, v.r, vectors.rr / v.rr, v.p);
}

}  // namespace sennit::bench
