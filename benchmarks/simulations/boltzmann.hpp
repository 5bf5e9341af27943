// Lattice Boltzmann with nine velocities and one relaxation time, on a periodic square.
#pragma once

#include "benchmarks/simulations/fields.hpp"

namespace sennit::bench::simulations {
namespace {

struct Boltzmann : Conserving {
  static constexpr int directions = 9;
  static constexpr std::array cx{0, 1, 0, -1, 0, 1, -1, -1, 1}, cy{0, 0, 1, 0, -1, 1, 1, -1, -1};
  static constexpr double omega = 1.6;

  explicit Boltzmann(Count side) : n(side), f("f", directions, n, n) {}

  [[nodiscard]] MDRange<2> sites() const { return {{0, 0}, {n, n}}; }

  void reset() const {
    parallel_for("initial state", sites(), [=, this](Index j, Index i) {
      const Real x = 0.12 * cast<double>(i), y = 0.1 * cast<double>(j);
      const Flow flow{1 + 0.01 * jitter(j * n + i), 0.05 * sin(x) * cos(y),
                      -0.05 * cos(x) * sin(y)};
      for (int q = 0; q < directions; ++q) f(q, j, i) = equilibrium(q, flow);
    });
  }

  struct Flow {
    Real density, ux, uy;
  };

  static Flow moments(const auto& at) {
    const Real east = at(1) + at(5) + at(8), west = at(3) + at(6) + at(7);
    const Real north = at(2) + at(5) + at(6), south = at(4) + at(7) + at(8);
    const Real density = east + west + at(0) + at(2) + at(4), inverse = 1 / density;
    return {density, (east - west) * inverse, (north - south) * inverse};
  }

  static Real equilibrium(int q, const Flow& flow) {
    const auto& [density, ux, uy] = flow;
    const double weight = q == 0 ? 4.0 / 9 : q < 5 ? 1.0 / 9 : 1.0 / 36;
    const Real along = cx[q] == 0 ? cy[q] * uy : cy[q] == 0 ? cx[q] * ux : cx[q] * ux + cy[q] * uy;
    return weight * density * (1 - 1.5 * (ux * ux + uy * uy) + along * (3 + 4.5 * along));
  }

  void step() const {
    const View<double, 2> density("density", n, n), ux("ux", n, n), uy("uy", n, n);
    const View<double, 3> settled("equilibrium", directions, n, n);
    const View<double, 3> collided("collided", directions, n + 2, n + 2);
    parallel_for("moments", sites(), [=, this](Index j, Index i) {
      const Flow flow = moments([&](int q) -> Real { return f(q, j, i); });
      density(j, i) = flow.density, ux(j, i) = flow.ux, uy(j, i) = flow.uy;
    });
    parallel_for("equilibrium", sites(), [=](Index j, Index i) {
      const Flow flow{density(j, i), ux(j, i), uy(j, i)};
      for (int q = 0; q < directions; ++q) settled(q, j, i) = equilibrium(q, flow);
    });
    parallel_for("collide", MDRange<3>({0, 0, 0}, {directions, n, n}),
                 [=, this](Index q, Index j, Index i) {
                   collided(q, j + 1, i + 1) = f(q, j, i) + omega * (settled(q, j, i) - f(q, j, i));
                 });
    wrap_columns(collided, 1);
    wrap_rows(collided, 1);
    for (int q = 0; q < directions; ++q) {
      const int dj = 1 - cy[q], di = 1 - cx[q];
      parallel_for("stream", sites(),
                   [=, this](Index j, Index i) { f(q, j, i) = collided(q, j + dj, i + di); });
    }
  }

  /// The mass.
  [[nodiscard]] double diagnostic() const { return total_of_planes(sites(), f); }
  [[nodiscard]] std::vector<double> checksums() const { return checksums_of_planes(sites(), f); }

  Count n;
  View<double, 3> f;
};

}  // namespace
}  // namespace sennit::bench::simulations
