// Where a graph is likely to spend its time.
#pragma once

#include "report/outline.hpp"

namespace sennit::report {

struct Costly {
  const passes::KernelStep* launch;
  int node;
  double share;  // of all the kernels' cycles, over all passes
  /// The kernel that shares most data with it, if that comes later.
  const passes::Launch* later = nullptr;
};

/// The first few, in order.
std::vector<Costly> find_costliest(const Outline& outline);

/// Whether it has a reason to give. A later pass may have joined the two after all.
bool is_apart(const passes::Launch& launch);

}  // namespace sennit::report
