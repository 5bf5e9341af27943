// Whether a large copy is faster by MPI depends on the machine: MPI may have the kernel copy once,
// where Sennit copies twice on two cores. The result is the same, so the first calls try both.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>

#include "comm/node/node_group.hpp"

namespace sennit::pmpi {

/// For one kind of call, at about one size. All ranks of the group keep theirs in step.
class Race {
 public:
  [[nodiscard]] bool is_over() const { return laps_ == all_laps; }
  /// For the next call.
  [[nodiscard]] bool favours_mpi() const { return is_over() ? has_mpi_won_ : laps_ / 2 % 2 == 1; }

  /// Times `call`, which does as `favours_mpi` says. The ranks have just met.
  template <class Call>
  void run_lap(detail::NodeGroup& group, const Call& call) {
    const auto start = std::chrono::steady_clock::now();
    call();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    const double slowest = group.greatest(taken.count());
    double& best = best_[favours_mpi() ? 1 : 0];
    best = best == 0 ? slowest : std::min(best, slowest);
    if (++laps_ == all_laps) has_mpi_won_ = best_[1] < margin * best_[0];
  }

 private:
  /// In pairs, since the first of each finds the caches as the other has left them.
  static constexpr int all_laps = 12;
  /// A near thing may be noise, and then MPI keeps its call.
  static constexpr double margin = 1.1;

  int laps_ = 0;
  std::array<double, 2> best_{};  // Sennit's seconds, and MPI's
  bool has_mpi_won_ = false;
};

}  // namespace sennit::pmpi
