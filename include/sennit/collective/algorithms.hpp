// The built-in plans.
#pragma once

#include <string_view>
#include <vector>

#include "sennit/collective/plan.hpp"

namespace sennit::collective {

struct Algorithm {
  std::string_view name;
  Collective collective;
  std::string_view summary;
};

struct AlgorithmOptions {
  int instances = 1;
  /// For broadcast.
  int root = 0;
  /// For the two-level all-reduce. The default is about the square root of the ranks.
  int ranks_per_node = 0;
};

SENNIT_API std::vector<Algorithm> algorithms();
SENNIT_API Plan build(std::string_view algorithm, int ranks, const AlgorithmOptions& options = {});

}  // namespace sennit::collective
