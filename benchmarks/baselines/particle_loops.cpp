#include <cmath>

#include "benchmarks/baselines/applications.hpp"

namespace sennit::bench {
namespace {

int cell_along(const Atoms& a, int d, int i) {
  const int cell = static_cast<int>(a.x[d * a.count + i] * (a.cells / a.box));
  return cell < a.cells ? cell : a.cells - 1;
}

void kick(const Atoms a) {
#pragma omp parallel for simd
  for (int k = 0; k < 3 * a.count; ++k) a.v[k] += a.dt / 2 * a.f[k];
}

/// A counting sort, which is stable.
void sort_into_cells(const Atoms a) {
  const int all = a.cells * a.cells * a.cells;
#pragma omp parallel for simd
  for (int i = 0; i < a.count; ++i)
    a.cell[i] =
        (cell_along(a, 0, i) * a.cells + cell_along(a, 1, i)) * a.cells + cell_along(a, 2, i);
  for (int c = 0; c <= all; ++c) a.first[c] = 0;
  for (int i = 0; i < a.count; ++i) ++a.first[a.cell[i]];
  for (int c = 1; c <= all; ++c) a.first[c] += a.first[c - 1];
  for (int i = a.count - 1; i >= 0; --i) a.place[--a.first[a.cell[i]]] = i;
  for (int set = 0; set < 2; ++set) {
    double* const vectors = set == 0 ? a.x : a.v;
#pragma omp parallel for simd
    for (int i = 0; i < a.count; ++i) {
      for (int d = 0; d < 3; ++d) a.spare[d * a.count + i] = vectors[d * a.count + a.place[i]];
    }
#pragma omp parallel for simd
    for (int k = 0; k < 3 * a.count; ++k) vectors[k] = a.spare[k];
  }
}

double find_forces(const Atoms a) {
  const double at_cutoff = 4 * (std::pow(a.cutoff, -12) - std::pow(a.cutoff, -6));
  const double *x = a.x, *y = x + a.count, *z = y + a.count;
  double energy = 0;
#pragma omp parallel for reduction(+ : energy)
  for (int i = 0; i < a.count; ++i) {
    const int home_x = cell_along(a, 0, i), home_y = cell_along(a, 1, i),
              home_z = cell_along(a, 2, i);
    double fx = 0, fy = 0, fz = 0, mine = 0;
    for (int near = 0; near < 27; ++near) {
      int cell = 0;
      const auto seen_from = [&](int c, double position) {
        const int walls = c < 0 ? -1 : c >= a.cells ? 1 : 0;
        cell = cell * a.cells + c - a.cells * walls;
        return position - a.box * walls;
      };
      const double xi = seen_from(home_x + near / 9 - 1, x[i]);
      const double yi = seen_from(home_y + near / 3 % 3 - 1, y[i]);
      const double zi = seen_from(home_z + near % 3 - 1, z[i]);
      for (int j = a.first[cell]; j < a.first[cell + 1]; ++j) {
        const double dx = xi - x[j], dy = yi - y[j], dz = zi - z[j],
                     r2 = dx * dx + dy * dy + dz * dz;
        if (r2 >= a.cutoff * a.cutoff || j == i) continue;
        const double inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
        const double push = 48 * inverse6 * (inverse6 - 0.5) * inverse2;
        fx += push * dx;
        fy += push * dy;
        fz += push * dz;
        mine += 4 * inverse6 * (inverse6 - 1) - at_cutoff;
      }
    }
    a.f[i] = fx;
    a.f[a.count + i] = fy;
    a.f[2 * a.count + i] = fz;
    energy += mine / 2;
  }
  return energy;
}

}  // namespace

double lennard_jones_loops(const Atoms& atoms) {
  const Atoms a = atoms;
  kick(a);
#pragma omp parallel for simd
  for (int k = 0; k < 3 * a.count; ++k) {
    const double moved = a.x[k] + a.dt * a.v[k];
    a.x[k] = moved - a.box * std::floor(moved / a.box);
  }
  sort_into_cells(a);
  const double energy = find_forces(a);
  kick(a);
  return energy;
}

void histogram_loops(Count n, const std::int32_t* where, std::int32_t* counts) {
#pragma omp parallel for
  for (Count i = 0; i < n; ++i) {
#pragma omp atomic
    ++counts[where[i]];
  }
}

void scatter_add_loops(Count n, const std::int32_t* where, const double* values, double* sums) {
#pragma omp parallel for
  for (Count i = 0; i < n; ++i) {
#pragma omp atomic
    sums[where[i]] += values[i];
  }
}

}  // namespace sennit::bench
