// MSCCL's plans, in which ranks exchange messages and never reach each other's memory.
#pragma once

#include <optional>
#include <vector>

#include "collective/ir.hpp"

namespace sennit::collective {

/// The sum of its message and its terms is stored, sent, or both.
struct TwoSidedStep {
  bool receives = false;
  bool sends = false;
  std::vector<Ref> terms;
  std::optional<Ref> target;
  int size = 0;
  int after_block = -1;
  int after_step = -1;
  bool publishes = false;  // that it is done, to the steps that depend on it
};

struct TwoSidedBlock {
  int send_to = -1;
  int receive_from = -1;
  int channel = 0;
  std::vector<TwoSidedStep> steps;
};

/// Fills in the plan's blocks. A message becomes a put into scratch of its own, and a signal; a
/// dependency, a semaphore. What cannot be matched becomes one of the plan's findings.
void lower_two_sided(const std::vector<std::vector<TwoSidedBlock>>& ranks, Ir& plan);

}  // namespace sennit::collective
