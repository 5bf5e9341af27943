// One pass finds the time step. A second does all the rest, through a few rows of each
// intermediate.
#include "benchmarks/baselines/simulations/by_hand.hpp"
// After the names that it uses.
#include "benchmarks/simulations/hydro.hpp"

namespace sennit::bench::simulations {
namespace {

struct HydroByHand : Hydro {
  using Hydro::Hydro;

  /// The total pressure; and the velocities and the energy after the forces.
  struct Rows {
    Ring p, u, v, e;
    double dt;
    double* result;  // room for one row, on its way past the cache
  };

  /// Sets `to[i] = value(i)`, from `first` to the last cell.
  void write(const Rows& rows, double* to, Count first, const auto& value) const {
    along(first, n + 1, [=, to = streams ? rows.result : to](Count i) { to[i] = value(i); });
    if (streams) stream_row(to + first, rows.result + first, n + 1 - first);
  }

  [[nodiscard]] Count mirrored(Count j) const { return min(max(j, Count{1}), n); }
  void mirror_row(double* row) const { row[0] = row[1], row[n + 1] = row[n]; }

  [[nodiscard]] double longest_step_in_row(Count j) const {
    mirror_row(&density(j, 0));
    return least_along(1, n + 1, [=, this](Count i) {
      return longest_step(density(j, i), (gamma - 1) * energy(j, i), u(j, i), v(j, i),
                          divergence(j, i));
    });
  }

  void push_across(const Rows& rows, Count j) const {
    double *p = rows.p[j], *to = rows.u[j], twice_dt = 2 * rows.dt;
    const double *rho = &density(j, 0), *from = &u(j, 0);
    along(1, n + 1, [=, this](Count i) {
      p[i] = (gamma - 1) * energy(j, i) + viscosity_of(rho[i], divergence(j, i));
    });
    along(2, n + 1,
          [=](Count i) { to[i] = from[i] + twice_dt * (p[i - 1] - p[i]) / (rho[i - 1] + rho[i]); });
    to[1] = to[n + 1] = 0;
  }

  void push_up(const Rows& rows, Count j) const {
    const Count below = mirrored(j - 1), above = mirrored(j);
    const double *p0 = rows.p[below], *p1 = rows.p[above], *from = &v(j, 0);
    const double *rho0 = &density(below, 0), *rho1 = &density(above, 0);
    double *to = rows.v[j], twice_dt = 2 * rows.dt;
    along(1, n + 1,
          [=](Count i) { to[i] = from[i] + twice_dt * (p0[i] - p1[i]) / (rho0[i] + rho1[i]); });
    mirror_row(to);
  }

  void do_work(const Rows& rows, Count j) const {
    const double *p = rows.p[j], *ux = rows.u[j], *v0 = rows.v[j], *v1 = rows.v[j + 1];
    const double* from = &energy(j, 0);
    double *to = rows.e[j], dt = rows.dt;
    along(1, n + 1,
          [=](Count i) { to[i] = from[i] - dt * p[i] * (ux[i + 1] - ux[i] + v1[i] - v0[i]); });
    mirror_row(to);
  }

  void advect(const Rows& rows, Count j) const {
    const Count below = mirrored(j - 1), above = mirrored(j + 1);
    const double *u0 = rows.u[below], *u1 = rows.u[j], *u2 = rows.u[above];
    const double *v0 = rows.v[j - 1], *v1 = rows.v[j], *v2 = rows.v[j + 1];
    const double dt = rows.dt;
    const auto carry = [&](double* to, const double* a0, const double* a1, const double* a2) {
      write(rows, to, 1, [=](Count i) {
        return a1[i] - dt * (upwind(u1[i + 1], a1[i], a1[i + 1]) - upwind(u1[i], a1[i - 1], a1[i]) +
                             upwind(v2[i], a1[i], a2[i]) - upwind(v1[i], a0[i], a1[i]));
      });
    };
    carry(&next_density(j, 0), &density(below, 0), &density(j, 0), &density(above, 0));
    carry(&next_energy(j, 0), rows.e[below], rows.e[j], rows.e[above]);
    write(rows, &next_u(j, 0), 2, [=](Count i) {
      const double mean_v = 0.25 * (v1[i - 1] + v1[i] + v2[i - 1] + v2[i]);
      return u1[i] -
             dt * (drift(u1[i], u1[i - 1], u1[i], u1[i + 1]) + drift(mean_v, u0[i], u1[i], u2[i]));
    });
    if (j == 1) return;
    write(rows, &next_v(j, 0), 1, [=](Count i) {
      const double mean_u = 0.25 * (u0[i] + u0[i + 1] + u1[i] + u1[i + 1]);
      return v1[i] -
             dt * (drift(mean_u, v1[i - 1], v1[i], v1[i + 1]) + drift(v1[i], v0[i], v1[i], v2[i]));
    });
  }

  void step_by_hand(bool threaded) {
    region(threaded, [this](Team& team) {
      const Count lo = team.begin(1, n + 1), hi = team.end(1, n + 1), stride = padded(n + 2);
      double dt = std::numeric_limits<double>::infinity();
      // Backwards, so that the second pass starts on rows that are still in the cache.
      for (Count j = hi - 1; j >= lo; --j) dt = min(dt, longest_step_in_row(j));
      double* memory = scratch(stride * (4 * Ring::rows + 1) + 8) + 7;  // which aligns cell 1
      const Rows rows{{memory, stride}, {memory, stride}, {memory, stride},
                      {memory, stride}, team.least(dt),   memory};
      for (Count j = max(lo - 2, Count{1}); j < hi + 2; ++j) {
        if (j <= n) push_across(rows, j);
        if (j >= lo - 1 && j <= n + 1) push_up(rows, j);
        if (j >= max(lo, Count{2}) && j <= n + 1) do_work(rows, j - 1);
        if (j >= lo + 2) advect(rows, j - 2);
      }
      end_streaming();
      return 0.0;
    });
    std::swap(density, next_density);
    std::swap(energy, next_energy);
    std::swap(u, next_u);
    std::swap(v, next_v);
  }

  bool streams = is_beyond_cache(n * n);
  Field next_density = field("next density"), next_energy = field("next energy");
  Field next_u = field("next u"), next_v = field("next v");
};

}  // namespace

std::unique_ptr<Simulation> hydro_baselines(Count size) {
  return std::make_unique<SimulationOf<HydroByHand>>(size);
}

}  // namespace sennit::bench::simulations
