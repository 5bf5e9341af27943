// Within one direction, lines of cells are independent. So each takes all three stages in the
// cache.
#include "benchmarks/baselines/simulations/by_hand.hpp"
// After the names that it uses.
#include "benchmarks/simulations/euler.hpp"

namespace sennit::bench::simulations {
namespace {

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
          [](double heat) { return std::exp(Euler::gamma * std::log(heat)); });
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
