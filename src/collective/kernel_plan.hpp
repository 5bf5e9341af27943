// A verified plan as one rank's lists of steps, for the blocks of a kernel. A plan gives the same
// values in every order, so one complete run settles which post each wait is for. Each post then
// has a flag of its own, and nothing needs an atomic. Blocks keep that run's order, so none can
// deadlock though it takes on its ports' work, or that of other blocks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sennit/collective/plan.hpp"

namespace sennit::collective {

/// A rank's input, output and scratch are one row of equal cells, and its packets another.
struct Place {
  int rank = 0;
  int cell = 0;
  bool packets = false;
};

struct KernelStep {
  enum class Kind : std::uint8_t {
    Move,   // every target becomes the sum of the sources, from the left
    Post,   // raises a rank's flag
    Wait,   // for one of this rank's
    Await,  // the packets at its one source
  };

  Kind kind = Kind::Move;
  int rank = 0;
  int flag = 0;
  std::vector<Place> sources;
  std::vector<Place> targets;
  int cells = 0;
  bool loads_through_switch = false;  // the sources are one place on all ranks
  bool stores_through_switch = false;
};

/// From `blocks` on, it is this rank's; the rest is the same on all.
struct KernelPlan {
  std::string name;
  std::uint64_t digest = 0;
  int share_cells = 1;
  int plain_cells = 0;
  int packet_cells = 0;
  int most_steps = 0;  // of a rank
  int most_flags = 0;
  bool uses_switch = false;
  bool only_packets_cross = true;

  std::vector<std::vector<KernelStep>> blocks;
  int flags = 0;
  int input_cell = 0;
  int output_cell = 0;
};

/// Throws if the plan is wrong.
KernelPlan kernel_plan_of(const Plan& plan, int rank, int most_blocks);

}  // namespace sennit::collective
