// Runs all ranks of a plan in one process, on real data.
#pragma once

#include <cstdint>
#include <vector>

#include "collective/events.hpp"
#include "collective/machine.hpp"

namespace sennit::collective {

using RankData = std::vector<std::vector<double>>;

/// It does not verify the plan, so a wrong one gives wrong outputs, or gets stuck.
class Simulator {
 public:
  /// Each share of a buffer holds `count` elements, padded to whole cells.
  Simulator(const Ir& plan, const Geometry& geometry, const RankData& inputs);

  /// One event at a time, in a random order. False if it gets stuck.
  bool run_in_random_order(std::uint64_t seed);
  /// The threads take turns among the blocks. The plan must be free of deadlock.
  void run_on_threads(int threads);

  [[nodiscard]] RankData outputs() const;

 private:
  bool try_step(int thread);
  [[nodiscard]] bool is_there_already(int first_cell, int cells) const;
  void move(const Event& event);
  [[nodiscard]] std::int64_t start_of(int rank, Buffer buffer, int share) const;

  Events events_;
  Machine machine_;
  std::int64_t count_;
  std::int64_t cell_length_;
  std::vector<double> memory_;
};

}  // namespace sennit::collective
