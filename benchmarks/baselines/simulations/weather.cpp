// One pass over vertical slices. Each is diffused and solved in the cache, into a second array.
#include "benchmarks/baselines/simulations/by_hand.hpp"
// After the names that it uses.
#include "benchmarks/simulations/weather.hpp"

namespace sennit::bench::simulations {
namespace {

void prefetch_row(const double* row, Count length) {
  for (Count i = 0; i < length; i += 8) __builtin_prefetch(row + i, 0, 2);
}

struct WeatherByHand : Weather {
  using Weather::Weather;

  /// The first cell of a row, which may lie across the periodic edge.
  [[nodiscard]] double* row(Count k, Count j) const { return &tracer(k, (j + n) % n + halo, halo); }

  void laplacian(Count k, Count j, double* to) const {
    const double *a0 = row(k, j - 1), *a1 = row(k, j), *a2 = row(k, j + 1);
    along(0, n, [=](Count i) { to[i] = 4 * a1[i] - (a1[i - 1] + a1[i + 1] + a0[i] + a2[i]); });
    to[-1] = to[n - 1], to[n] = to[0];
  }

  /// `c` and `d` are this level's, and follow those of the level below.
  void eliminate(Count k, Count j, const Ring& laplacians, double* c, double* d) const {
    const double *a0 = row(k, j - 1), *a1 = row(k, j), *a2 = row(k, j + 1);
    const auto lap = [&](Count at) { return laplacians[at] + k * stride; };
    const double *l0 = lap(j - 1), *l1 = lap(j), *l2 = lap(j + 1);
    const double *w0 = &wind(k, j + halo, halo), *w1 = &wind(k + 1, j + halo, halo);
    const double mixing0 = mixing(k), mixing1 = mixing(k + 1);
    along(0, n, [=](Count i) {
      d[i] = a1[i] - diffusion * (limited(l1[i] - l1[i + 1], a1[i] - a1[i + 1]) -
                                  limited(l1[i - 1] - l1[i], a1[i - 1] - a1[i]) +
                                  limited(l1[i] - l2[i], a1[i] - a2[i]) -
                                  limited(l0[i] - l1[i], a0[i] - a1[i]));
    });
    along(0, n, [=, below = -stride](Count i) {
      const Equation own = equation(w0[i], w1[i], mixing0, mixing1);
      const double inverse = 1 / (own.here - own.below * c[i + below]);
      c[i] = own.above * inverse;
      d[i] = (d[i] - own.below * d[i + below]) * inverse;
    });
  }

  void step_by_hand(bool threaded) {
    region(threaded, [this](Team& team) {
      const Count lo = team.begin(0, n), hi = team.end(0, n), slice = (levels + 1) * stride;
      for (Count k = 0; k < levels; ++k) {
        for (Count j = lo; j < hi; ++j) {
          double* a = row(k, j);
          a[-1] = a[n - 1], a[n] = a[0];
        }
      }
      team.barrier();
      double* memory = scratch(slice * (Ring::rows + 2) + 8) + 8;
      const Ring laplacians(memory, slice);
      double *c = memory + stride, *d = c + slice;
      along(-stride, 0, [=](Count i) { c[i] = d[i] = 0; });
      for (Count j = lo - 2; j < hi; ++j) {
        for (Count k = 0; k < levels; ++k) {
          // The hardware's prefetchers cannot follow a short row in each of so many levels.
          if (streams) {
            const Count level = (k + 1) % levels, at = j + (k + 1) / levels;
            prefetch_row(row(level, at + 2), n);
            prefetch_row(&wind(level + 1, max(at, Count{0}) + halo, halo), n);
          }
          laplacian(k, j + 1, laplacians[j + 1] + k * stride);
          if (j >= lo) eliminate(k, j, laplacians, c + k * stride, d + k * stride);
        }
        const double* above = c - stride;
        for (Count k = levels - 1; k >= 0 && j >= lo; --k) {
          double *result = &next(k, j + halo, halo), *to = streams ? d + k * stride : result;
          along(0, n, [=, at = k * stride](Count i) { to[i] = d[at + i] - c[at + i] * above[i]; });
          if (streams) stream_row(result, to, n);
          above = to;
        }
      }
      end_streaming();
      return 0.0;
    });
    std::swap(tracer, next);
  }

  Count stride = padded(n + 2);
  bool streams = is_beyond_cache(levels * n * n);
  View<double, 3> next = field("next tracer");
};

}  // namespace

std::unique_ptr<Simulation> weather_baselines(Count size) {
  return std::make_unique<SimulationOf<WeatherByHand>>(size);
}

}  // namespace sennit::bench::simulations
