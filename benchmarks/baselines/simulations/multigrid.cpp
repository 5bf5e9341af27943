// Each grid takes one pass on the way down and one on the way up, through a few rows of each sweep.
#include "benchmarks/baselines/simulations/by_hand.hpp"
// After the names that it uses.
#include "benchmarks/simulations/multigrid.hpp"

namespace sennit::bench::simulations {
namespace {

using Grid = Multigrid::Grid;

/// One thread's part of a pass over one grid.
class Pass {
 public:
  Pass(Count n, const Grid& f)
      : n_(n), f_(f), memory_(scratch(padded(n + 1) * (3 * Ring::rows + 1) + 8) + 7) {
    along(0, n + 1, [zeros = memory_](Count i) { zeros[i] = 0; });
  }

  /// Smooths `u`, or zeros if it is null, into `smoothed`, and restricts the residual.
  void down(Team& team, const Grid* u, const Grid& smoothed, const Grid& coarse) const {
    const Count from = team.begin(1, n_ / 2), to = team.end(1, n_ / 2);
    if (from == to) return;
    const Count lo = 2 * from - 1, hi = to == n_ / 2 ? n_ : 2 * to - 1;
    const auto given = [&](Count j) { return u ? &(*u)(j, 0) : memory_; };
    const auto twice = [&](Count j) { return j >= lo && j < hi ? &smoothed(j, 0) : second_[j]; };
    for (Count j = lo - 2; j < 2 * to + 2; ++j) {
      relax(j, given, once_[j]);
      if (j >= lo) relax(j - 1, rows_of(once_), twice(j - 1));
      if (j < lo + 2) continue;
      apply(j - 2, twice, third_[j - 2], [](double /*old*/, double r) { return r; });
      if (j % 2 == 0 || j == lo + 2) continue;
      const double *r0 = third_[j - 4], *r1 = third_[j - 3], *r2 = third_[j - 2];
      along(1, n_ / 2, [=, out = &coarse((j - 3) / 2, 0)](Count i) {
        const auto column = [&](Count at) { return r0[at] + 2 * r1[at] + r2[at]; };
        out[i] = 0.25 * (column(2 * i - 1) + 2 * column(2 * i) + column(2 * i + 1));
      });
    }
  }

  /// Adds the error to `smoothed`, and smooths that into `u`.
  void up(Team& team, const Grid& smoothed, const Grid& error, const Grid& u) const {
    const Count lo = team.begin(1, n_), hi = team.end(1, n_);
    for (Count j = lo - 2; j < hi + 2; ++j) {
      if (j > 0 && j < n_) {
        const double *e0 = &error(j / 2, 0), *e1 = &error((j + 1) / 2, 0), *old = &smoothed(j, 0);
        double* out = once_[j];
        along(0, n_ / 2, [=](Count i) {
          const double here = e0[i] + e1[i], next = e0[i + 1] + e1[i + 1];
          out[2 * i] = old[2 * i] + 0.5 * here;
          out[2 * i + 1] = old[2 * i + 1] + 0.25 * (here + next);
        });
        out[n_] = 0;
      }
      if (j >= lo) relax(j - 1, rows_of(once_), second_[j - 1]);
      if (j >= lo + 2) relax(j - 2, rows_of(second_), &u(j - 2, 0));
    }
  }

 private:
  struct RowsOf {
    double* operator()(Count j) const { return ring[j]; }
    const Ring& ring;
  };
  static RowsOf rows_of(const Ring& ring) { return {ring}; }

  /// Stores `result(value, residual)` along row j. It does nothing for a row on or past the edge.
  void apply(Count j, const auto& row, double* out, const auto& result) const {
    if (j <= 0 || j >= n_) return;
    const double *u0 = j > 1 ? row(j - 1) : memory_, *u2 = j < n_ - 1 ? row(j + 1) : memory_;
    const double *u1 = row(j), *f = &f_(j, 0);
    along(1, n_, [=](Count i) {
      out[i] = result(u1[i], f[i] + (u1[i - 1] + u1[i + 1] + u0[i] + u2[i]) - 4 * u1[i]);
    });
    out[0] = out[n_] = 0;
  }
  void relax(Count j, const auto& row, double* out) const {
    apply(j, row, out, [](double old, double r) { return old + Multigrid::damping / 4 * r; });
  }

  Count n_;
  Grid f_;
  double* memory_;  // starts with a row of zeros
  double* free_ = memory_ + padded(n_ + 1);
  Ring once_{free_, padded(n_ + 1)}, second_{free_, padded(n_ + 1)}, third_{free_, padded(n_ + 1)};
};

struct MultigridByHand : Multigrid {
  using Multigrid::Multigrid;

  void cycle_by_hand(Count side, const Grid& u, const Grid& f, bool threaded) const {
    constexpr Count least_threaded_side = 128;
    if (side == 2) {
      u(1, 1) = f(1, 1) / 4;
      return;
    }
    const Grid smoothed = grid("smoothed", side);
    const Grid error = grid("error", side / 2), coarse = grid("coarse", side / 2);
    threaded = threaded && side >= least_threaded_side;
    region(threaded, [&](Team& team) {
      Pass(side, f).down(team, side == n ? &u : nullptr, smoothed, coarse);
      return 0.0;
    });
    cycle_by_hand(side / 2, error, coarse, threaded);
    region(threaded, [&](Team& team) {
      Pass(side, f).up(team, smoothed, error, u);
      return 0.0;
    });
  }

  void step_by_hand(bool threaded) const { cycle_by_hand(n, solution, source, threaded); }
};

}  // namespace

std::unique_ptr<Simulation> multigrid_baselines(Count size) {
  return std::make_unique<SimulationOf<MultigridByHand>>(size);
}

}  // namespace sennit::bench::simulations
