// An ideal gas in a closed box, on a staggered grid of unit cells: density and internal energy at
// the centres, and each velocity on the faces that it crosses. A step finds its own length, applies
// the pressure and an artificial viscosity, and then carries everything along by upwind
// differences.
#pragma once

#include "benchmarks/simulations/fields.hpp"

namespace sennit::bench::simulations {
namespace {

struct Hydro : Conserving {
  using Field = View<double, 2>;
  static constexpr double gamma = 1.4;

  explicit Hydro(Count side) : n(side) {}

  /// Cells count from 1. u(j, i) is on the left of cell (j, i), and v(j, i) below it.
  [[nodiscard]] Field field(const char* label) const { return {label, n + 2, n + 2}; }
  [[nodiscard]] MDRange<2> cells() const { return {{1, 1}, {n + 1, n + 1}}; }

  void reset() const {
    parallel_for("initial state", cells(), [=, this](Index j, Index i) {
      const Real wave = sin(0.13 * cast<double>(i)) * sin(0.09 * cast<double>(j));
      density(j, i) = 1 + 0.3 * wave + 0.05 * jitter(j * n + i);
      energy(j, i) = select(wave > 0.6, 5.0, 2.5) + 0.05 * jitter(i * n + j);
      u(j, i) = select(i > 1, 0.2 * wave, 0.0);
      v(j, i) = select(j > 1, -0.1 * wave, 0.0);
    });
  }

  static Real viscosity_of(const Real& rho, const Real& divergence) {
    return select(divergence < 0, 2 * rho * divergence * divergence, 0.0);
  }
  /// The time step that one cell allows.
  static Real longest_step(const Real& rho, const Real& p, const Real& ux, const Real& vy,
                           const Real& divergence) {
    return 0.3 / (sqrt(gamma * p / rho) + abs(ux) + abs(vy) + 8 * max(-divergence, 0.0));
  }
  /// The flux through a face.
  static Real upwind(const Real& speed, const Real& before, const Real& after) {
    return speed * select(speed > 0, before, after);
  }
  /// The speed times the slope upstream.
  static Real drift(const Real& speed, const Real& before, const Real& here, const Real& after) {
    return upwind(speed, here - before, after - here);
  }

  void mirror_sides(const Field& a) const {
    parallel_for("left", Range(1, n + 2), [=](Index j) { a(j, 0) = a(j, 1); });
    parallel_for("right", Range(1, n + 2), [=, this](Index j) { a(j, n + 1) = a(j, n); });
  }
  void mirror_ends(const Field& a) const {
    parallel_for("bottom", Range(1, n + 2), [=](Index i) { a(0, i) = a(1, i); });
    parallel_for("top", Range(1, n + 2), [=, this](Index i) { a(n + 1, i) = a(n, i); });
  }
  void mirror(const Field& a) const {
    mirror_sides(a);
    mirror_ends(a);
  }

  [[nodiscard]] Real divergence(const Index& j, const Index& i) const {
    return u(j, i + 1) - u(j, i) + v(j + 1, i) - v(j, i);
  }

  /// Returns the time step.
  [[nodiscard]] Scalar<double> apply_forces() const {
    const Field p = field("pressure"), q = field("viscosity");
    parallel_for("ideal gas", cells(),
                 [=, this](Index j, Index i) { p(j, i) = (gamma - 1) * energy(j, i); });
    parallel_for("viscosity", cells(), [=, this](Index j, Index i) {
      q(j, i) = viscosity_of(density(j, i), divergence(j, i));
    });
    for (const Field* a : {&p, &q, &density}) mirror(*a);
    Scalar<double> dt =
        parallel_reduce("time step", cells(), Min<double>{}, [=, this](Index j, Index i, Real& m) {
          m = min(m, longest_step(density(j, i), p(j, i), u(j, i), v(j, i), divergence(j, i)));
        });
    parallel_for("accelerate u", MDRange<2>({1, 1}, {n + 1, n + 2}), [=, this](Index j, Index i) {
      const Real push = (p(j, i - 1) + q(j, i - 1)) - (p(j, i) + q(j, i));
      u(j, i) += 2 * dt() * push / (density(j, i - 1) + density(j, i));
    });
    parallel_for("accelerate v", MDRange<2>({1, 1}, {n + 2, n + 1}), [=, this](Index j, Index i) {
      const Real push = (p(j - 1, i) + q(j - 1, i)) - (p(j, i) + q(j, i));
      v(j, i) += 2 * dt() * push / (density(j - 1, i) + density(j, i));
    });
    parallel_for("work", cells(), [=, this](Index j, Index i) {
      energy(j, i) -= dt() * (p(j, i) + q(j, i)) * divergence(j, i);
    });
    return dt;
  }

  void advect_cells(const Field& a, const Scalar<double>& dt) const {
    const Field across = field("x flux"), up = field("y flux");
    parallel_for("x flux", MDRange<2>({1, 1}, {n + 1, n + 2}), [=, this](Index j, Index i) {
      across(j, i) = upwind(u(j, i), a(j, i - 1), a(j, i));
    });
    parallel_for("y flux", MDRange<2>({1, 1}, {n + 2, n + 1}),
                 [=, this](Index j, Index i) { up(j, i) = upwind(v(j, i), a(j - 1, i), a(j, i)); });
    parallel_for("advect cells", cells(), [=](Index j, Index i) {
      a(j, i) -= dt() * (across(j, i + 1) - across(j, i) + up(j + 1, i) - up(j, i));
    });
  }

  void advect_velocities(const Scalar<double>& dt) const {
    const Field new_u = field("new u"), new_v = field("new v");
    const MDRange<2> u_faces({1, 2}, {n + 1, n + 1}), v_faces({2, 1}, {n + 1, n + 1});
    mirror_ends(u);
    mirror_sides(v);
    parallel_for("advect u", u_faces, [=, this](Index j, Index i) {
      const Real mean_v = 0.25 * (v(j, i - 1) + v(j, i) + v(j + 1, i - 1) + v(j + 1, i));
      new_u(j, i) = u(j, i) - dt() * (drift(u(j, i), u(j, i - 1), u(j, i), u(j, i + 1)) +
                                      drift(mean_v, u(j - 1, i), u(j, i), u(j + 1, i)));
    });
    parallel_for("advect v", v_faces, [=, this](Index j, Index i) {
      const Real mean_u = 0.25 * (u(j - 1, i) + u(j - 1, i + 1) + u(j, i) + u(j, i + 1));
      new_v(j, i) = v(j, i) - dt() * (drift(mean_u, v(j, i - 1), v(j, i), v(j, i + 1)) +
                                      drift(v(j, i), v(j - 1, i), v(j, i), v(j + 1, i)));
    });
    parallel_for("copy u", u_faces, [=, this](Index j, Index i) { u(j, i) = new_u(j, i); });
    parallel_for("copy v", v_faces, [=, this](Index j, Index i) { v(j, i) = new_v(j, i); });
  }

  void step() const {
    const Scalar<double> dt = apply_forces();
    mirror(energy);
    advect_cells(density, dt);
    advect_cells(energy, dt);
    advect_velocities(dt);
  }

  /// The mass.
  [[nodiscard]] double diagnostic() const { return total(cells(), density); }
  [[nodiscard]] std::vector<double> checksums() const {
    return {checksum(cells(), density), checksum(cells(), energy), checksum(cells(), u),
            checksum(cells(), v)};
  }

  Count n;
  Field density = field("density"), energy = field("energy"), u = field("u"), v = field("v");
};

}  // namespace
}  // namespace sennit::bench::simulations
