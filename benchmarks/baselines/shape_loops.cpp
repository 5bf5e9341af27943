#include <cmath>
#include <vector>

#include "benchmarks/baselines/shapes.hpp"

namespace sennit::bench::shapes {
namespace {

template <class Body>
void over(Count n, Body body) {
#pragma omp parallel for simd firstprivate(body)
  for (Count i = 0; i < n; ++i) body(i);
}

/// Calls `body(i, j)`, at least `margin` from each edge.
template <class T, class Body>
void over_grid(const Arrays<T>& a, Count margin, Body body) {
  const Count rows = a.n0, cols = a.n1;
#pragma omp parallel for firstprivate(body)
  for (Count i = margin; i < rows - margin; ++i) {
#pragma omp simd
    for (Count j = margin; j < cols - margin; ++j) body(i, j);
  }
}

/// Calls `body(place)`.
template <class T, class Body>
void over_cube(const Arrays<T>& a, Count margin, Body body) {
  const Count n0 = a.n0, n1 = a.n1, n2 = a.n2;
#pragma omp parallel for collapse(2) firstprivate(body)
  for (Count i = margin; i < n0 - margin; ++i) {
    for (Count j = margin; j < n1 - margin; ++j) {
#pragma omp simd
      for (Count k = margin; k < n2 - margin; ++k) body((i * n1 + j) * n2 + k);
    }
  }
}

/// Calls `sweep(from, to)`.
template <class T, class Sweep>
double back_and_forth(const Arrays<T>& a, Sweep sweep) {
  for (int step = 0; step < sweeps; step += 2) {
    sweep(a.u, a.v);
    sweep(a.v, a.u);
  }
  return 0;
}

template <class T>
T five_point(const T* u, Count k, Count cols) {
  return T(0.2) * (u[k] + u[k - cols] + u[k + cols] + u[k - 1] + u[k + 1]);
}

double seven(const double* u, Count k, Count row, Count plane) {
  return 0.4 * u[k] +
         0.1 * (u[k - 1] + u[k + 1] + u[k - row] + u[k + row] + u[k - plane] + u[k + plane]);
}

}  // namespace

template <class T>
double chain(const Arrays<T>& a) {
  T *u = a.u, *v = a.v, *w = a.w, sum = 0;
  over(a.n0, [=](Count i) { w[i] = u[i] + v[i]; });
  over(a.n0, [=](Count i) { w[i] = w[i] * u[i]; });
  over(a.n0, [=](Count i) { w[i] = w[i] - v[i] / 2; });
#pragma omp parallel for simd reduction(+ : sum)
  for (Count i = 0; i < a.n0; ++i) sum += w[i];
  return sum;
}
template double chain(const Arrays<float>&);
template double chain(const Arrays<double>&);
template double chain(const Arrays<std::int32_t>&);

double axpy(const Arrays<double>& a) {
  over(a.n0, [=](Count i) { a.v[i] = 0.5 * a.v[i] + a.u[i]; });
  return 0;
}

void own_openmp_loop(Count n) {
  static std::vector<double> own;
  own.resize(n);
  over(n, [values = own.data()](Count i) { values[i] = 1 / (values[i] + 1); });
}

double after_openmp(const Arrays<double>& a) {
  own_openmp_loop(a.n0);
  over(a.n0, [=](Count i) { a.v[i] = 1 / (a.v[i] + a.u[i]); });
  return 0;
}

double recurrence(const Arrays<double>& a) {
#pragma omp parallel for
  for (Count i = 0; i < a.n0; ++i) {
    for (Count k = i * a.n1 + 1; k < (i + 1) * a.n1; ++k) a.v[k] = a.u[k] / (2 + a.v[k - 1]);
  }
  return 0;
}

double dot(const Arrays<double>& a) {
  const double *u = a.u, *v = a.v;
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (Count i = 0; i < a.n0; ++i) sum += u[i] * v[i];
  return sum;
}

double extremes(const Arrays<float>& a) {
  const float* u = a.u;
  float low = INFINITY, high = -INFINITY;
#pragma omp parallel for simd reduction(min : low) reduction(max : high)
  for (Count i = 0; i < a.n0; ++i) {
    low = u[i] < low ? u[i] : low;
    high = u[i] > high ? u[i] : high;
  }
  return high - low;
}

double prefix_sum(const Arrays<double>& a) {
  const double* u = a.u;
  double *v = a.v, sum = 0;
#pragma omp parallel for simd reduction(inscan, + : sum)
  for (Count i = 0; i < a.n0; ++i) {
    sum += u[i];
#pragma omp scan inclusive(sum)
    v[i] = sum;
  }
  return sum;
}

double ring(const Arrays<double>& a) {
  return back_and_forth(a, [n = a.n0](const double* u, double* v) {
    over(n, [=](Count i) { v[i] = (u[(i + n - 1) % n] + u[(i + 1) % n]) / 2; });
  });
}

double gather(const Arrays<std::int32_t>& a) {
  over(a.n0, [=](Count i) { a.w[i] = a.v[a.u[i]] + 1; });
  return 0;
}

double limiter(const Arrays<double>& a) {
  over(a.n0 - 2, [u = a.u, v = a.v](Count k) {
    const double left = u[k + 1] - u[k], right = u[k + 2] - u[k + 1];
    if (left * right <= 0) {
      v[k] = 0;
    } else if (__builtin_fabs(left) < __builtin_fabs(right)) {
      v[k] = left;
    } else {
      v[k] = right;
    }
  });
  return 0;
}

double rare_branch(const Arrays<double>& a) {
  over(a.n0, [u = a.u, v = a.v](Count i) {
    if (u[i] > 1.499) v[i] = std::pow(u[i], 1.4) + std::exp(u[i]);
  });
  return 0;
}

double escape(const Arrays<double>& a) {
  over(a.n0, [=](Count i) {
    double z = 0, count = 0;
    while (count < escape_limit && z < 2) {
      z = z * z + a.u[i] / 2;
      count += 1;
    }
    a.v[i] = count;
  });
  return 0;
}

template <class T>
double heat(const Arrays<T>& a) {
  return back_and_forth(a, [&, n = a.n1](const T* u, T* v) {
    over_grid(a, 1, [=](Count i, Count j) { v[i * n + j] = five_point(u, i * n + j, n); });
  });
}
template double heat(const Arrays<float>&);
template double heat(const Arrays<double>&);

double wide(const Arrays<double>& a) {
  return back_and_forth(a, [&, n = a.n1](const double* u, double* v) {
    over_grid(a, 3, [=](Count i, Count j) {
      const Count k = i * n + j;
      double sum = 0.4 * u[k];
#pragma GCC unroll 3
      for (Count d = 1; d <= 3; ++d)
        sum += 0.05 * (u[k - d] + u[k + d] + u[k - d * n] + u[k + d * n]);
      v[k] = sum;
    });
  });
}

double boundaries(const Arrays<double>& a) {
  return back_and_forth(a, [&, m = a.n0, n = a.n1](const double* u, double* v) {
    over_grid(a, 1, [=](Count i, Count j) { v[i * n + j] = five_point(u, i * n + j, n); });
    over(m, [=](Count i) { v[i * n] = v[i * n + 1]; });
    over(m, [=](Count i) { v[i * n + n - 1] = v[i * n + n - 2]; });
    over(n, [=](Count j) { v[j] = v[n + j]; });
    over(n, [=](Count j) { v[(m - 1) * n + j] = v[(m - 2) * n + j]; });
  });
}

double edge_test(const Arrays<double>& a) {
  return back_and_forth(a, [&, m = a.n0, n = a.n1](const double* u, double* v) {
    over_grid(a, 0, [=](Count i, Count j) {
      const Count k = i * n + j;
      v[k] = i > 0 && i < m - 1 && j > 0 && j < n - 1 ? five_point(u, k, n) : u[k];
    });
  });
}

double flat_index(const Arrays<double>& a) {
  return back_and_forth(a, [m = a.n0, n = a.n1](const double* u, double* v) {
    over((m - 2) * (n - 2), [=](Count flat) {
      const Count k = (flat / (n - 2) + 1) * n + flat % (n - 2) + 1;
      v[k] = five_point(u, k, n);
    });
  });
}

double flat_residual(const Arrays<double>& a) {
  const Count m = a.n0, n = a.n1;
  const double* u = a.u;
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (Count flat = 0; flat < (m - 2) * (n - 2); ++flat) {
    const Count k = (flat / (n - 2) + 1) * n + flat % (n - 2) + 1;
    const double change = five_point(u, k, n) - u[k];
    sum += change * change;
  }
  return sum;
}

double torus(const Arrays<double>& a) {
  return back_and_forth(a, [&, m = a.n0, n = a.n1](const double* u, double* v) {
    over_grid(a, 0, [=](Count i, Count j) {
      v[i * n + j] = 0.25 * (u[(i + m - 1) % m * n + j] + u[(i + 1) % m * n + j] +
                             u[i * n + (j + n - 1) % n] + u[i * n + (j + 1) % n]);
    });
  });
}

double red_black(const Arrays<double>& a) {
  const Count m = a.n0, n = a.n1;
  double* u = a.u;
  for (Count colour = 0; colour < 2; ++colour) {
#pragma omp parallel for
    for (Count i = 1; i < m - 1; ++i) {
#pragma omp simd
      for (Count j = 0; j < (n - 2) / 2; ++j) {
        const Count k = i * n + 2 * j + 1 + (i + colour) % 2;
        u[k] = five_point(u, k, n);
      }
    }
  }
  return 0;
}

double life(const Arrays<std::int32_t>& a) {
  return back_and_forth(a, [&, n = a.n1](const std::int32_t* u, std::int32_t* v) {
    over_grid(a, 1, [=](Count i, Count j) {
      const Count k = i * n + j;
      const std::int32_t near = u[k - n - 1] + u[k - n] + u[k - n + 1] + u[k - 1] + u[k + 1] +
                                u[k + n - 1] + u[k + n] + u[k + n + 1];
      v[k] = ((near & 7) == 3) | (((near & 7) == 2) & (u[k] != 0));
    });
  });
}

double scale(const Arrays<double>& a) {
  over_grid(a, 0, [=](Count i, Count j) {
    a.v[i * a.n1 + j] = 0.5 * a.v[i * a.n1 + j] + a.u[i * a.n1 + j];
  });
  return 0;
}

double unit_rows(const Arrays<double>& a) {
  over(a.n0, [u = a.u, v = a.v](Count i) {
    const double x = u[3 * i], y = u[3 * i + 1], z = u[3 * i + 2];
    const double by = 1 / (x * x + y * y + z * z);
    v[3 * i] = x * by, v[3 * i + 1] = y * by, v[3 * i + 2] = z * by;
  });
  return 0;
}

double norm(const Arrays<double>& a) {
  const Count m = a.n0, n = a.n1;
  const double* u = a.u;
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (Count i = 0; i < m; ++i) {
#pragma omp simd reduction(+ : sum)
    for (Count j = 0; j < n; ++j) sum += u[i * n + j] * u[i * n + j];
  }
  return sum;
}

double transpose(const Arrays<double>& a) {
  over_grid(a, 0, [=](Count i, Count j) { a.v[i * a.n1 + j] = a.u[j * a.n1 + i]; });
  return 0;
}

double row_sums(const Arrays<double>& a) {
  const Count n = a.n1;
  const double *u = a.u, *w = a.w;
#pragma omp parallel for
  for (Count i = 0; i < a.n0; ++i) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Count j = 0; j < n; ++j) sum += u[i * n + j] * w[j];
    a.v[i * n] = sum;
  }
  return 0;
}

double serial_row_sums(const Arrays<double>& a) {
  over(a.n0, [=, n = a.n1](Count i) {
    double sum = 0;
    for (Count j = 0; j < n; ++j) sum += a.u[i * n + j] * a.w[j];
    a.v[i * n] = sum;
  });
  return 0;
}

double column_sums(const Arrays<double>& a) {
  over(a.n1, [=](Count j) {
    double sum = 0;
    for (Count i = 0; i < a.n0; ++i) sum += a.u[i * a.n1 + j];
    a.v[j] = sum;
  });
  return 0;
}

double product(const Arrays<double>& a) {
  over_grid(a, 0, [=, n = a.n1](Count i, Count j) {
    double sum = 0;
    for (Count k = 0; k < n; ++k) sum += a.u[i * n + k] * a.w[k * n + j];
    a.v[i * n + j] = sum;
  });
  return 0;
}

double seven_point(const Arrays<double>& a) {
  return back_and_forth(a, [&, row = a.n2, plane = a.n1 * a.n2](const double* u, double* v) {
    over_cube(a, 1, [=](Count k) { v[k] = seven(u, k, row, plane); });
  });
}

double box(const Arrays<double>& a) {
  return back_and_forth(a, [&, row = a.n2, plane = a.n1 * a.n2](const double* u, double* v) {
    over_cube(a, 1, [=](Count k) {
      double sum = 0;
#pragma GCC unroll 27
      for (Count d = 0; d < 27; ++d)
        sum += u[k + (d / 9 - 1) * plane + (d / 3 % 3 - 1) * row + d % 3 - 1];
      v[k] = sum * (1.0 / 27);
    });
  });
}

double wave(const Arrays<float>& a) {
  return back_and_forth(a, [&, row = a.n2, plane = a.n1 * a.n2](const float* u, float* v) {
    over_cube(a, 4, [=, w = a.w](Count k) {
      float sum = -24 * u[k];
#pragma GCC unroll 4
      for (Count d = 1; d <= 4; ++d) {
        sum += u[k - d] + u[k + d] + u[k - d * row] + u[k + d * row] + u[k - d * plane] +
               u[k + d * plane];
      }
      v[k] = 2 * u[k] - v[k] + 0.01f * w[k] * sum;
    });
  });
}

double flat_index_3d(const Arrays<double>& a) {
  return back_and_forth(a, [n = a.n0](const double* u, double* v) {
    over(n * n * n, [=](Count flat) {
      const Count i = flat / (n * n), j = flat / n % n, k = flat % n;
      if (i > 0 && i < n - 1 && j > 0 && j < n - 1 && k > 0 && k < n - 1)
        v[(i * n + j) * n + k] = seven(u, (i * n + j) * n + k, n, n * n);
    });
  });
}

}  // namespace sennit::bench::shapes
