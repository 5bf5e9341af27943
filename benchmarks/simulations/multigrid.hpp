// A V-cycle for Poisson's equation on a square with zero edges: two damped Jacobi sweeps on the way
// down and two on the way up, full weighting, and bilinear interpolation.
#pragma once

#include "benchmarks/simulations/fields.hpp"

namespace sennit::bench::simulations {
namespace {

struct Multigrid {
  using Grid = View<double, 2>;
  static constexpr double damping = 0.8;

  /// Its intervals along a side are a power of two.
  explicit Multigrid(Count side) : n(side) {}

  static Grid grid(const char* label, Count side) { return {label, side + 1, side + 1}; }
  static MDRange<2> interior(Count side) { return {{1, 1}, {side, side}}; }

  void reset() const {
    parallel_for("initial state", interior(n), [=, this](Index j, Index i) {
      solution(j, i) = 0;
      source(j, i) =
          sin(0.2 * cast<double>(i)) * sin(0.3 * cast<double>(j)) + jitter(j * n + i) - 0.5;
    });
  }

  /// A right side holds the square of its grid's spacing already.
  static Real residual(const Grid& u, const Grid& f, const Index& j, const Index& i) {
    return f(j, i) + (u(j, i - 1) + u(j, i + 1) + u(j - 1, i) + u(j + 1, i)) - 4 * u(j, i);
  }

  static void smooth(Count side, const Grid& u, const Grid& f) {
    const Grid next = grid("next", side);
    for (int sweep = 0; sweep < 2; ++sweep) {
      parallel_for("jacobi", interior(side), [=](Index j, Index i) {
        next(j, i) = u(j, i) + damping / 4 * residual(u, f, j, i);
      });
      parallel_for("copy back", interior(side), [=](Index j, Index i) { u(j, i) = next(j, i); });
    }
  }

  static void cycle(Count side, const Grid& u, const Grid& f) {
    if (side == 2)
      return parallel_for("solve", interior(2), [=](Index j, Index i) { u(j, i) = f(j, i) / 4; });
    const Count half = side / 2;
    const Grid r = grid("residual", side), e = grid("error", half), coarse = grid("coarse", half);
    smooth(side, u, f);
    parallel_for("residual", interior(side),
                 [=](Index j, Index i) { r(j, i) = residual(u, f, j, i); });
    parallel_for("restrict", interior(half), [=](Index j, Index i) {
      const auto row = [&](const Index& at) {
        return r(at, 2 * i - 1) + 2 * r(at, 2 * i) + r(at, 2 * i + 1);
      };
      coarse(j, i) = 0.25 * (row(2 * j - 1) + 2 * row(2 * j) + row(2 * j + 1));
    });
    parallel_for("first guess", interior(half), [=](Index j, Index i) { e(j, i) = 0; });
    cycle(half, e, coarse);
    parallel_for("interpolate", MDRange<2>({0, 0}, {half, half}), [=](Index j, Index i) {
      u(2 * j, 2 * i) += e(j, i);
      u(2 * j, 2 * i + 1) += 0.5 * (e(j, i) + e(j, i + 1));
      u(2 * j + 1, 2 * i) += 0.5 * (e(j, i) + e(j + 1, i));
      u(2 * j + 1, 2 * i + 1) += 0.25 * (e(j, i) + e(j, i + 1) + e(j + 1, i) + e(j + 1, i + 1));
    });
    smooth(side, u, f);
  }

  void step() const { cycle(n, solution, source); }

  /// The residual's norm.
  [[nodiscard]] double diagnostic() const {
    return std::sqrt(total(interior(n), [this](const Index& j, const Index& i) {
      return residual(solution, source, j, i) * residual(solution, source, j, i);
    }));
  }
  /// Each of the four sweeps leaves 0.6 of the rough error, which makes 0.13 on any grid. A V-cycle
  /// does a little worse than that.
  static bool is_right(double before, double after) { return after < 0.2 * before; }
  [[nodiscard]] std::vector<double> checksums() const { return {checksum(interior(n), solution)}; }

  Count n;
  Grid solution = grid("solution", n), source = grid("source", n);
};

}  // namespace
}  // namespace sennit::bench::simulations
