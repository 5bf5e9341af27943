// The other shapes of work, as separate OpenMP loops. Each returns its reduction, if it has one.
#pragma once

#include "benchmarks/baselines/baselines.hpp"

namespace sennit::bench::shapes {

/// Three row-major arrays of one shape. An extent that they lack is 1.
template <class T>
struct Arrays {
  Count n0;
  Count n1;
  Count n2;
  T* u;
  T* v;
  T* w;
};

inline constexpr int sweeps = 4;
inline constexpr int escape_limit = 64;

template <class T>
double chain(const Arrays<T>& a);
double axpy(const Arrays<double>& a);
/// An OpenMP loop of the program's own, on an array that is no version's.
void own_openmp_loop(Count n);
double after_openmp(const Arrays<double>& a);
double recurrence(const Arrays<double>& a);
double dot(const Arrays<double>& a);
double extremes(const Arrays<float>& a);
double prefix_sum(const Arrays<double>& a);
double ring(const Arrays<double>& a);
double gather(const Arrays<std::int32_t>& a);
double limiter(const Arrays<double>& a);
double rare_branch(const Arrays<double>& a);
double escape(const Arrays<double>& a);

template <class T>
double heat(const Arrays<T>& a);
double wide(const Arrays<double>& a);
double boundaries(const Arrays<double>& a);
double edge_test(const Arrays<double>& a);
double flat_index(const Arrays<double>& a);
double flat_residual(const Arrays<double>& a);
double torus(const Arrays<double>& a);
double red_black(const Arrays<double>& a);
double life(const Arrays<std::int32_t>& a);
double scale(const Arrays<double>& a);
double unit_rows(const Arrays<double>& a);
double norm(const Arrays<double>& a);
double transpose(const Arrays<double>& a);
double row_sums(const Arrays<double>& a);
double serial_row_sums(const Arrays<double>& a);
double column_sums(const Arrays<double>& a);
double product(const Arrays<double>& a);

double seven_point(const Arrays<double>& a);
double box(const Arrays<double>& a);
double wave(const Arrays<float>& a);
double flat_index_3d(const Arrays<double>& a);

}  // namespace sennit::bench::shapes
