#include <cmath>

#include "benchmarks/baselines/applications.hpp"

namespace sennit::bench {
namespace {

constexpr std::uint64_t multiplier = 1220703125;

double next(std::uint64_t& x) {
  x = x * multiplier & ((std::uint64_t{1} << 46) - 1);
  return static_cast<double>(static_cast<Count>(x)) * 0x1p-46;
}

double dot(Count n, const double* a, const double* b) {
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (Count i = 0; i < n; ++i) sum += a[i] * b[i];
  return sum;
}

/// to = a + scale * b
void add_scaled(Count n, double* to, const double* a, double scale, const double* b) {
#pragma omp parallel for simd
  for (Count i = 0; i < n; ++i) to[i] = a[i] + scale * b[i];
}

/// The sums of a point's neighbours across faces, edges and corners.
struct Shells {
  [[gnu::always_inline]] Shells(const double* at, Count row, Count plane) {
    const auto across = [&](const double* p) { return p[-row] + p[row] + p[-plane] + p[plane]; };
    const auto diagonal = [&](const double* p) {
      return p[-plane - row] + p[-plane + row] + p[plane - row] + p[plane + row];
    };
    faces = at[-1] + at[1] + across(at);
    edges = across(at - 1) + across(at + 1) + diagonal(at);
    corners = diagonal(at - 1) + diagonal(at + 1);
  }
  double faces, edges, corners;
};

/// Small grids are not worth a team.
constexpr Count least_parallel_side = 16;

template <class Body>
void over_points(Count n, Body body) {
#pragma omp parallel for firstprivate(body) if (n >= least_parallel_side)
  for (Count k = 1; k <= n; ++k) {
    for (Count j = 1; j <= n; ++j) {
#pragma omp simd
      for (Count i = 1; i <= n; ++i) body(k, j, i);
    }
  }
}

void fill_ghosts(double* g, Count n) {
  const Count row = n + 2, plane = row * row;
#pragma omp parallel for if (n >= least_parallel_side)
  for (Count k = 1; k <= n; ++k) {
    double* p = g + k * plane;
    for (Count j = 1; j <= n; ++j) {
      p[j * row] = p[j * row + n];
      p[j * row + n + 1] = p[j * row + 1];
    }
    for (Count i = 0; i < row; ++i) {
      p[i] = p[n * row + i];
      p[(n + 1) * row + i] = p[row + i];
    }
  }
#pragma omp parallel for simd if (parallel : n >= least_parallel_side)
  for (Count p = 0; p < plane; ++p) {
    g[p] = g[n * plane + p];
    g[(n + 1) * plane + p] = g[plane + p];
  }
}

/// `from` may be null, for zeros.
void assign(double* to, const double* from, Count n) {
#pragma omp parallel for simd if (parallel : n >= least_parallel_side)
  for (Count p = 0; p < (n + 2) * (n + 2) * (n + 2); ++p) to[p] = from ? from[p] : 0;
}

void residual(double* r, const double* right, const double* z, Count n) {
  const Count row = n + 2, plane = row * row;
  over_points(n, [=](Count k, Count j, Count i) {
    const Count p = k * plane + j * row + i;
    const Shells near(z + p, row, plane);
    r[p] = right[p] - (-8.0 / 3 * z[p] + 1.0 / 6 * near.edges + 1.0 / 12 * near.corners);
  });
  fill_ghosts(r, n);
}

void add_prolonged(double* fine, const double* coarse, Count n) {
  const Count row = n + 2, plane = row * row, fine_row = 2 * n + 2,
              fine_plane = fine_row * fine_row;
  over_points(n, [=](Count k, Count j, Count i) {
    const double* c = coarse + k * plane + j * row + i;
    const auto add_pair = [&](Count back, double here, double before) {
      double* f = fine + 2 * (k * fine_plane + j * fine_row + i) - back;
      f[-1] += (here + before) / 2;
      f[0] += here;
    };
    const auto square = [&](const double* p) {
      return (p[0] + p[-row] + p[-plane] + p[-plane - row]) / 4;
    };
    add_pair(0, c[0], c[-1]);
    add_pair(fine_row, (c[0] + c[-row]) / 2, (c[-1] + c[-row - 1]) / 2);
    add_pair(fine_plane, (c[0] + c[-plane]) / 2, (c[-1] + c[-plane - 1]) / 2);
    add_pair(fine_plane + fine_row, square(c), square(c - 1));
  });
  fill_ghosts(fine, 2 * n);
}

void cycle(const MgLevel* level, const double* right) {
  double* const r = level->r;
  double* const z = level->z;
  const Count n = level->n, row = n + 2, plane = row * row;
  if (n > 2) {
    const MgLevel coarse = level[1];
    over_points(coarse.n, [=](Count k, Count j, Count i) {
      const double* at = r + 2 * (k * plane + j * row + i);
      const Shells near(at, row, plane);
      coarse.r[(k * (coarse.n + 2) + j) * (coarse.n + 2) + i] =
          *at / 2 + near.faces / 4 + near.edges / 8 + near.corners / 16;
    });
    fill_ghosts(coarse.r, coarse.n);
    assign(coarse.z, nullptr, coarse.n);
    cycle(level + 1, coarse.r);
    add_prolonged(z, coarse.z, coarse.n);
    residual(r, right, z, n);
  }
  over_points(n, [=](Count k, Count j, Count i) {
    const Count p = k * plane + j * row + i;
    const Shells near(r + p, row, plane);
    z[p] += -3.0 / 8 * r[p] + near.faces / 32 - near.edges / 64;
  });
  fill_ghosts(z, n);
}

}  // namespace

EpSums nas_ep_loops(Count batches, Count batch, std::uint64_t seed) {
  double sx = 0;
  double sy = 0;
  Count rings[10] = {};  // NOLINT(modernize-avoid-c-arrays): OpenMP reduces no other kind
#pragma omp parallel for reduction(+ : sx, sy, rings)
  for (Count b = 0; b < batches; ++b) {
    std::uint64_t x = seed;
    for (std::uint64_t draws = 2 * batch * b, power = multiplier; draws > 0;
         draws >>= 1, power *= power)
      x *= draws & 1 ? power : 1;
    for (Count pair = 0; pair < batch; ++pair) {
      const double p = 2 * next(x) - 1;
      const double q = 2 * next(x) - 1;
      const double t = p * p + q * q;
      if (t > 1) continue;
      const double f = std::sqrt(-2 * std::log(t) / t);
      sx += p * f;
      sy += q * f;
      ++rings[static_cast<int>(f * (std::fabs(p) > std::fabs(q) ? std::fabs(p) : std::fabs(q)))];
    }
  }
  EpSums sums{sx, sy, 0};
  for (const Count ring : rings) sums.pairs_kept += ring;
  return sums;
}

double nas_cg_loops(const CsrArrays& matrix, double shift, int rounds, int steps, double* work) {
  const CsrArrays a = matrix;
  const Count n = a.rows;
  double *x = work, *z = x + n, *r = z + n, *p = r + n, *q = p + n;
  double zeta = 0;
  for (Count i = 0; i < n; ++i) x[i] = 1;
  for (int round = 0; round < rounds; ++round) {
#pragma omp parallel for simd
    for (Count i = 0; i < n; ++i) {
      z[i] = 0;
      r[i] = p[i] = x[i];
    }
    double rho = dot(n, r, r);
    for (int step = 0; step < steps; ++step) {
#pragma omp parallel for
      for (Count i = 0; i < n; ++i) {
        double sum = 0;
        for (Count k = a.start[i]; k < a.start[i + 1]; ++k) sum += a.value[k] * p[a.column[k]];
        q[i] = sum;
      }
      const double alpha = rho / dot(n, p, q);
      add_scaled(n, z, z, alpha, p);
      add_scaled(n, r, r, -alpha, q);
      const double next_rho = dot(n, r, r);
      add_scaled(n, p, r, next_rho / rho, p);
      rho = next_rho;
    }
    zeta = shift + 1 / dot(n, x, z);
    const double length = std::sqrt(dot(n, z, z));
#pragma omp parallel for simd
    for (Count i = 0; i < n; ++i) x[i] = z[i] / length;
  }
  return zeta;
}

double nas_mg_loops(const MgLevel* levels, const double* v, int cycles) {
  const Count n = levels->n;
  double* const r = levels->r;
  assign(levels->z, nullptr, n);
  assign(r, v, n);
  for (int k = 0; k < cycles; ++k) {
    cycle(levels, v);
    residual(r, v, levels->z, n);
  }
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (Count k = 1; k <= n; ++k) {
    for (Count j = 1; j <= n; ++j) {
      const double* row = r + (k * (n + 2) + j) * (n + 2);
#pragma omp simd reduction(+ : sum)
      for (Count i = 1; i <= n; ++i) sum += row[i] * row[i];
    }
  }
  return std::sqrt(sum / static_cast<double>(n * n * n));
}

void nas_is_loops(const IsArrays& arrays, int rounds) {
  const int count = arrays.count, bound = arrays.bound;
  int* const keys = arrays.keys;
  int* const below = arrays.below;
  for (int t = 1; t <= rounds; ++t) {
    keys[t] = t;
    keys[t + rounds] = bound - t;
    for (int key = 0; key < bound; ++key) below[key] = 0;
#pragma omp parallel for reduction(+ : below[ : bound])
    for (int i = 0; i < count; ++i) ++below[keys[i]];
    for (int key = 0, sum = 0; key < bound; ++key) {
      sum += below[key];
      below[key] = sum - below[key];
    }
    for (int p = 0; p < 5; ++p) arrays.ranks[5 * (t - 1) + p] = below[keys[arrays.probes[p]]];
  }
}

}  // namespace sennit::bench
