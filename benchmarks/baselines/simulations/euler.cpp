// Within one direction, lines of cells are independent. So each takes all three stages in the
// cache.
#include <bit>
#include <numbers>

#include "benchmarks/baselines/simulations/by_hand.hpp"
// After the names that it uses.
#include "benchmarks/simulations/euler.hpp"

namespace sennit::bench::simulations {
namespace {

/// For x and a result of moderate size, to a few ulps. Inlined, it is faster than any library's.
inline double power(double x, double y) {
  constexpr std::uint64_t root_of_half = 0x3fe6a09e667f3bcd, exponent_bits = 0xfffULL << 52;
  constexpr double rounder = 0x1.8p52, ln2 = std::numbers::ln2;
  const std::uint64_t scale = (std::bit_cast<std::uint64_t>(x) - root_of_half) & exponent_bits;
  const auto m = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) - scale);
  const double k = static_cast<std::int32_t>(scale >> 32) >> 20;
  const double s = (m - 1) / (m + 1), z = s * s, z2 = z * z;
  const double atanh = (2 + z * 0x1.5555555555558p-1) +
                       z2 * (0x1.99999999952b2p-2 + z * 0x1.2492492df6947p-2) +
                       z2 * z2 *
                           ((0x1.c71c62debf86bp-3 + z * 0x1.7462b69705382p-3) +
                            z2 * (0x1.39fe208c33457p-3 + z * 0x1.2b5b5fb2eac92p-3));
  const double logarithm = y * (k * ln2 + s * atanh);
  const double rounded = logarithm * (1 / ln2) + rounder;
  const double r = logarithm - (rounded - rounder) * ln2, r2 = r * r, r4 = r2 * r2;
  const double growth =
      (1 + r) + r2 * (1.0 / 2 + r * (1.0 / 6)) +
      r4 *
          ((1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040)) +
           r4 * ((1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800))));
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(growth) +
                               (std::bit_cast<std::uint64_t>(rounded) << 52));
}

/// `Lines` lines side by side, with a halo at each end.
template <int Along, Count Lines>
class Bundle {
 public:
  explicit Bundle(Count cells)
      : size_(cells * Lines),
        stride_(padded(size_ + 2 * margin)),
        state_(scratch(12 * stride_) + margin) {}

  [[nodiscard]] double* cell(int v, Count k) const { return state_ + v * stride_ + k * Lines; }

  void advance() const {
    double* guess = state_ + 4 * stride_;
    stage(state_, guess, Euler::dt / 3);
    stage(guess, guess, Euler::dt / 2);
    stage(guess, state_, Euler::dt);
  }

 private:
  static constexpr Count halo = Euler::halo * Lines, margin = halo < 8 ? 8 : halo;

  void stage(double* from, double* to, double dt) const {
    const Count stride = stride_, size = size_;
    double* flux = state_ + 8 * stride;
    for (int v = 0; v < Euler::variables; ++v) {
      double* a = from + v * stride;
      along(0, halo, [=](Count k) { a[k - halo] = a[size - halo + k], a[size + k] = a[k]; });
    }
    along(0, size, [=](Count k) {
      const auto through = Euler::face_flux<Along>(
          [&](int v, int s) { return from[v * stride + k + (s - 2) * Lines]; },
          [](double heat) { return power(heat, Euler::gamma); });
      for (int v = 0; v < Euler::variables; ++v) flux[v * stride + k] = through[v];
    });
    for (int v = 0; v < Euler::variables; ++v) {
      double *f = flux + v * stride, *out = to + v * stride;
      const double* start = state_ + v * stride;
      along(0, Lines, [=](Count k) { f[size + k] = f[k]; });
      along(0, size, [=](Count k) { out[k] = start[k] + dt * (f[k] - f[k + Lines]); });
    }
  }

  Count size_, stride_;
  double* state_;
};

struct EulerByHand : Euler {
  using Euler::Euler;

  /// Calls `copy(in the bundle, in the state, count)` for every run of cells before the stages, and
  /// the other way round after them.
  static void advance_bundle(const auto& bundle, const auto& for_each_run) {
    for_each_run([](double* own, const double* kept, Count count) {
      along(0, count, [=](Count k) { own[k] = kept[k]; });
    });
    bundle.advance();
    for_each_run([](const double* own, double* kept, Count count) {
      along(0, count, [=](Count k) { kept[k] = own[k]; });
    });
  }

  void step_by_hand(bool threaded) const {
    constexpr Count strip = 8;  // which divides nx
    region(threaded, [this](Team& team) {
      const Bundle<along_x, 1> row(nx);
      for (Count j = team.begin(0, ny); j < team.end(0, ny); ++j) {
        advance_bundle(row, [&](const auto& copy) {
          for (int v = 0; v < variables; ++v) copy(row.cell(v, 0), &state(v, j + halo, halo), nx);
        });
      }
      team.barrier();
      const Bundle<along_y, strip> columns(ny);
      for (Count i = team.begin(0, nx, strip); i < team.end(0, nx, strip); i += strip) {
        advance_bundle(columns, [&](const auto& copy) {
          for (int v = 0; v < variables; ++v) {
            for (Count j = 0; j < ny; ++j)
              copy(columns.cell(v, j), &state(v, j + halo, i + halo), strip);
          }
        });
      }
      return 0.0;
    });
  }
};

}  // namespace

std::unique_ptr<Simulation> euler_baselines(Count size) {
  return std::make_unique<SimulationOf<EulerByHand>>(size);
}

}  // namespace sennit::bench::simulations
