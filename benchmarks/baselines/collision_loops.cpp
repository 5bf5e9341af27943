#include <cmath>

#include "benchmarks/baselines/applications.hpp"
#include "benchmarks/baselines/collisions.hpp"

namespace sennit::bench::collisions {

void update_rows(const Arrays& a) {
#pragma omp parallel for
  for (Count i = 0; i < a.n / row_length; ++i) {
    for (Count k = a.at[i]; k < a.at[i + 1]; ++k) a.y[k] = 0.5 * a.y[k] + a.x[i];
  }
}

void pack(const Arrays& a) {
  for (Count i = 0, place = 0; i < a.n; ++i) {
    if (a.x[i] > 1) a.y[place++] = a.x[i];
  }
}

void permute(const Arrays& a) {
#pragma omp parallel for simd
  for (Count i = 0; i < a.n; ++i) a.y[a.at[i]] = a.x[i];
}

void permute_add(const Arrays& a) {
#pragma omp parallel for simd
  for (Count i = 0; i < a.n; ++i) a.y[a.at[i]] += a.x[i];
}

void deposit(const Arrays& a) { scatter_add_loops(a.n, a.at, a.x, a.y); }

void deposit_heavy(const Arrays& a) {
#pragma omp parallel for
  for (Count i = 0; i < a.n; ++i) {
    const double value = std::exp(-a.x[i]) * std::sin(a.x[i]);
#pragma omp atomic
    a.y[a.at[i]] += value;
  }
}

void maximum(const Arrays& a) {
  for (Count i = 0; i < a.n; ++i) a.y[a.at[i]] = a.y[a.at[i]] < a.x[i] ? a.x[i] : a.y[a.at[i]];
}

void total(const Arrays& a) {
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (Count i = 0; i < a.n; ++i) sum += a.x[i];
  a.y[0] += sum;
}

void add_rows(const Arrays& a) {
  double* const sums = a.y;
#pragma omp parallel for reduction(+ : sums[ : columns])
  for (Count i = 0; i < a.n / columns; ++i) {
#pragma omp simd
    for (Count j = 0; j < columns; ++j) sums[j] += a.x[i * columns + j];
  }
}

}  // namespace sennit::bench::collisions
