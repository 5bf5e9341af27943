// Compressible flow of a dry gas by finite volumes, on a periodic grid of unit cells. Faces get
// fourth-order values and some hyperviscosity. Each direction takes three Runge-Kutta stages.
#pragma once

#include "benchmarks/simulations/fields.hpp"

namespace sennit::bench::simulations {
namespace {

struct Euler : Conserving {
  // The variables: density, the two momenta, and density times potential temperature.
  static constexpr int density = 0, along_x = 1, along_y = 2, heat = 3, variables = 4;
  static constexpr int halo = 2;
  static constexpr double gamma = 1.4, dt = 0.4, hyperviscosity = 0.05 / (16 * dt);

  explicit Euler(Count side) : nx(2 * side), ny(side), state("state", variables, ny + 4, nx + 4) {}

  void reset() const {
    parallel_for("initial state", cells(), [=, this](Index j, Index i) {
      const Real wave = sin(0.11 * cast<double>(i)) * cos(0.07 * cast<double>(j));
      const Real rho = 1 + 0.1 * wave + 0.01 * jitter(j * nx + i);
      state(density, j, i) = rho;
      state(along_x, j, i) = rho * (0.2 + 0.05 * wave);
      state(along_y, j, i) = rho * (0.1 - 0.05 * wave);
      state(heat, j, i) = rho * (1 - 0.08 * wave);
    });
  }

  /// `cell(v, s)` gives variable v in the four cells that the face lies amid.
  template <int Along>
  static std::array<Real, variables> face_flux(const auto& cell, const auto& pressure_of) {
    std::array<Real, variables> value{}, flux{};
    for (int v = 0; v < variables; ++v) {
      value[v] = (7 * (cell(v, 1) + cell(v, 2)) - (cell(v, 0) + cell(v, 3))) * (1.0 / 12);
      flux[v] = hyperviscosity * (cell(v, 3) - cell(v, 0) + 3 * (cell(v, 1) - cell(v, 2)));
    }
    const Real speed = value[Along] / value[density];
    for (int v = 0; v < variables; ++v) flux[v] += speed * value[v];
    flux[Along] += pressure_of(value[heat]);
    return flux;
  }

  /// to = state + fraction * dt * (the rate of change of `from`)
  template <int Along>
  void stage(const View<double, 3>& from, const View<double, 3>& to, double fraction) const {
    constexpr int di = Along == along_x ? 1 : 0, dj = 1 - di;
    const View<double, 3> flux("flux", variables, ny + 1, nx + 1), rate("rate", variables, ny, nx);
    const MDRange<3> all({0, 0, 0}, {variables, ny, nx});
    Along == along_x ? wrap_columns(from, halo) : wrap_rows(from, halo);
    parallel_for("flux", MDRange<2>({0, 0}, {ny + dj, nx + di}), [=](Index j, Index i) {
      const auto cell = [&](int v, int s) -> Real {
        return from(v, j + (halo + dj * (s - 2)), i + (halo + di * (s - 2)));
      };
      const auto through = face_flux<Along>(cell, [](const Real& x) { return pow(x, gamma); });
      for (int v = 0; v < variables; ++v) flux(v, j, i) = through[v];
    });
    parallel_for("rate", all, [=](Index v, Index j, Index i) {
      rate(v, j, i) = flux(v, j, i) - flux(v, j + dj, i + di);
    });
    parallel_for("update", all, [=, this](Index v, Index j, Index i) {
      to(v, j + halo, i + halo) = state(v, j + halo, i + halo) + fraction * dt * rate(v, j, i);
    });
  }

  template <int Along>
  void advance() const {
    const View<double, 3> guess("guess", variables, ny + 4, nx + 4);
    stage<Along>(state, guess, 1.0 / 3);
    stage<Along>(guess, guess, 1.0 / 2);
    stage<Along>(guess, state, 1);
  }

  void step() const {
    advance<along_x>();
    advance<along_y>();
  }

  [[nodiscard]] MDRange<2> cells() const { return {{halo, halo}, {ny + halo, nx + halo}}; }
  /// The mass.
  [[nodiscard]] double diagnostic() const { return total(cells(), plane(state, density)); }
  [[nodiscard]] std::vector<double> checksums() const {
    return checksums_of_planes(cells(), state);
  }

  Count nx, ny;
  View<double, 3> state;
};

}  // namespace
}  // namespace sennit::bench::simulations
