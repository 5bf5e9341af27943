// What the simulations share. Their names are private to each file that compiles them.
#pragma once

#include <array>

#include "benchmarks/simulations/simulation.hpp"

namespace sennit::bench::simulations {
namespace {

using Real = Val<double>;

/// From 0 to 1, with no pattern, and the same in every version.
inline Real jitter(const Index& k) { return cast<double>((k * k % 8191 * 3571 + k) % 1021) / 1021; }

/// Of `value(j, i)` over a rectangle.
template <class Value>
double total(const MDRange<2>& cells, const Value& value) {
  return parallel_reduce("total", cells, Sum<double>{},
                         [=](Index j, Index i, Real& sum) { sum += value(j, i); })
      .get();
}

/// Weighted, so that a misplaced element shows.
template <class Value>
double checksum(const MDRange<2>& cells, const Value& value) {
  return total(cells, [=](const Index& j, const Index& i) {
    return jitter(j * 4099 + i) * value(j, i) * value(j, i);
  });
}

/// `a(k, j, i)` as a function of j and i.
inline auto plane(const View<double, 3>& a, Count k) {
  return [=](const Index& j, const Index& i) -> Real { return a(k, j, i); };
}

inline double total_of_planes(const MDRange<2>& cells, const View<double, 3>& a) {
  double sum = 0;
  for (Count k = 0; k < a.extent(0); ++k) sum += total(cells, plane(a, k));
  return sum;
}

inline std::vector<double> checksums_of_planes(const MDRange<2>& cells, const View<double, 3>& a) {
  std::vector<double> sums(a.extent(0));
  for (Count k = 0; k < a.extent(0); ++k) sums[k] = checksum(cells, plane(a, k));
  return sums;
}

/// Fills `halo` ghost cells at each end of the last dimension from the other end.
inline void wrap_columns(const View<double, 3>& a, int halo) {
  const Count n = a.extent(2) - Count{2} * halo;
  for (int g = 0; g < halo; ++g) {
    parallel_for("wrap columns", MDRange<2>({0, 0}, {a.extent(0), a.extent(1)}),
                 [=](Index k, Index j) {
                   a(k, j, g) = a(k, j, n + g);
                   a(k, j, n + halo + g) = a(k, j, halo + g);
                 });
  }
}

/// The same for the middle dimension.
inline void wrap_rows(const View<double, 3>& a, int halo) {
  const Count n = a.extent(1) - Count{2} * halo;
  parallel_for("wrap rows", MDRange<3>({0, 0, 0}, {a.extent(0), halo, a.extent(2)}),
               [=](Index k, Index g, Index i) {
                 a(k, g, i) = a(k, n + g, i);
                 a(k, n + halo + g, i) = a(k, halo + g, i);
               });
}

}  // namespace
}  // namespace sennit::bench::simulations
