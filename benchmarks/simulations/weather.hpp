// A tracer in a weather model, periodic in the horizontal. It gets fourth-order horizontal
// diffusion with a flux limiter, and then implicit vertical advection and mixing by Thomas's
// algorithm.
#pragma once

#include "benchmarks/simulations/fields.hpp"

namespace sennit::bench::simulations {
namespace {

struct Weather : Conserving {
  static constexpr int halo = 2;
  static constexpr double diffusion = 0.02;

  explicit Weather(Count side) : n(side), levels(side < 100 ? 20 : 60) {}

  [[nodiscard]] View<double, 3> field(const char* label) const {
    return {label, levels, n + 4, n + 4};
  }
  [[nodiscard]] MDRange<2> columns() const { return {{halo, halo}, {n + halo, n + halo}}; }
  /// All levels, with so many more cells before and after in j, and then in i.
  [[nodiscard]] MDRange<3> cells(int below = 0, int above = 0, int left = 0, int right = 0) const {
    return {{0, halo - below, halo - left}, {levels, n + halo + above, n + halo + right}};
  }

  void reset() const {
    parallel_for("initial state", cells(), [=, this](Index k, Index j, Index i) {
      const Real wave = sin(0.3 * cast<double>(i)) * cos(0.2 * cast<double>(j + k));
      tracer(k, j, i) = 2 + wave + 0.2 * jitter((k * n + j) * n + i);
      wind(k, j, i) = select(k > 0, 0.3 * wave, 0.0);
    });
  }

  /// A flux may not run up the slope.
  static Real limited(const Real& flux, const Real& slope) {
    return select(flux * slope < 0, 0.0, flux);
  }

  /// One level's equation. Nothing crosses the ground or the lid.
  struct Equation {
    Real below, here, above;
  };
  [[nodiscard]] double mixing(Count face) const { return face > 0 && face < levels ? 0.4 : 0; }
  static Equation equation(const Real& w0, const Real& w1, double mixing0, double mixing1) {
    return {-0.5 * w0 - mixing0, (1 + mixing0 + mixing1) + 0.5 * (w1 - w0), 0.5 * w1 - mixing1};
  }

  void diffuse(const View<double, 3>& out) const {
    const View<double, 3> lap = field("laplacian"), fx = field("x flux"), fy = field("y flux");
    const View<double, 3> a = tracer;
    wrap_columns(a, halo);
    wrap_rows(a, halo);
    parallel_for("laplacian", cells(1, 1, 1, 1), [=](Index k, Index j, Index i) {
      lap(k, j, i) =
          4 * a(k, j, i) - (a(k, j, i - 1) + a(k, j, i + 1) + a(k, j - 1, i) + a(k, j + 1, i));
    });
    parallel_for("x flux", cells(0, 0, 1, 0), [=](Index k, Index j, Index i) {
      fx(k, j, i) = limited(lap(k, j, i) - lap(k, j, i + 1), a(k, j, i) - a(k, j, i + 1));
    });
    parallel_for("y flux", cells(1, 0, 0, 0), [=](Index k, Index j, Index i) {
      fy(k, j, i) = limited(lap(k, j, i) - lap(k, j + 1, i), a(k, j, i) - a(k, j + 1, i));
    });
    parallel_for("diffuse", cells(), [=](Index k, Index j, Index i) {
      out(k, j, i) =
          a(k, j, i) - diffusion * (fx(k, j, i) - fx(k, j, i - 1) + fy(k, j, i) - fy(k, j - 1, i));
    });
  }

  void solve_columns(const View<double, 3>& given) const {
    const View<double, 3> c = field("upper diagonal"), d = field("right side");
    for (Count k = 0; k < levels; ++k) {
      const double mixing0 = mixing(k), mixing1 = mixing(k + 1);
      const auto equation_at = [=, this](const Index& j, const Index& i) {
        return equation(wind(k, j, i), wind(k + 1, j, i), mixing0, mixing1);
      };
      if (k == 0) {
        parallel_for("ground", columns(), [=](Index j, Index i) {
          const Equation row = equation_at(j, i);
          c(k, j, i) = row.above / row.here;
          d(k, j, i) = given(k, j, i) / row.here;
        });
      } else {
        parallel_for("eliminate", columns(), [=](Index j, Index i) {
          const Equation row = equation_at(j, i);
          const Real inverse = 1 / (row.here - row.below * c(k - 1, j, i));
          c(k, j, i) = row.above * inverse;
          d(k, j, i) = (given(k, j, i) - row.below * d(k - 1, j, i)) * inverse;
        });
      }
    }
    parallel_for("lid", columns(),
                 [=, this](Index j, Index i) { tracer(levels - 1, j, i) = d(levels - 1, j, i); });
    for (Count k = levels - 2; k >= 0; --k) {
      parallel_for("substitute", columns(), [=, this](Index j, Index i) {
        tracer(k, j, i) = d(k, j, i) - c(k, j, i) * tracer(k + 1, j, i);
      });
    }
  }

  void step() const {
    const View<double, 3> diffused = field("diffused");
    diffuse(diffused);
    solve_columns(diffused);
  }

  /// The amount of tracer.
  [[nodiscard]] double diagnostic() const { return total_of_planes(columns(), tracer); }
  [[nodiscard]] std::vector<double> checksums() const {
    return checksums_of_planes(columns(), tracer);
  }

  Count n, levels;
  View<double, 3> tracer = field("tracer");
  View<double, 3> wind{"wind", levels + 1, n + 4, n + 4};  // upwards, on the face below a cell
};

}  // namespace
}  // namespace sennit::bench::simulations
