// One pass, in place: a row collides into a ring, and the row before it streams out of that.
#include "benchmarks/baselines/simulations/by_hand.hpp"
// After the names that it uses.
#include "benchmarks/simulations/boltzmann.hpp"

namespace sennit::bench::simulations {
namespace {

struct BoltzmannByHand : Boltzmann {
  using Boltzmann::Boltzmann;

  /// `to` has a row for each direction, with room for a ghost at each end.
  void collide(Count j, double* to) const {
    const double* from = &f(0, (j + n) % n, 0);
    along(0, n, [=, plane = n * n, stride = stride](Count i) {
      std::array<double, directions> before{};
      for (int q = 0; q < directions; ++q) before[q] = from[q * plane + i];
      Flow flow = moments([&](int q) { return before[q]; });
      flow.density *= omega;
      for (int q = 0; q < directions; ++q)
        to[q * stride + i] = (1 - omega) * before[q] + equilibrium(q, flow);
    });
    for (double* row = to; row < to + directions * stride; row += stride)
      row[-1] = row[n - 1], row[n] = row[0];
  }

  void step_by_hand(bool threaded) const {
    region(threaded, [this](Team& team) {
      const Count lo = team.begin(0, n), hi = team.end(0, n);
      double* memory = scratch(stride * directions * (Ring::rows + 1) + 8) + 8;
      const Ring ring(memory, directions * stride);
      const auto collided = [&](Count j) { return j == hi ? memory : ring[j]; };
      // These rows are other threads' to overwrite.
      collide(lo - 1, collided(lo - 1));
      collide(hi, collided(hi));
      team.barrier();
      for (Count j = lo - 1; j < hi; ++j) {
        if (j + 1 < hi) collide(j + 1, collided(j + 1));
        for (int q = 0; q < directions && j >= lo; ++q) {
          const double* from = collided(j - cy[q]) + q * stride - cx[q];
          along(0, n, [=, to = &f(q, j, 0)](Count i) { to[i] = from[i]; });
        }
      }
      return 0.0;
    });
  }

  Count stride = padded(n + 2);
};

}  // namespace

std::unique_ptr<Simulation> boltzmann_baselines(Count size) {
  return std::make_unique<SimulationOf<BoltzmannByHand>>(size);
}

}  // namespace sennit::bench::simulations
