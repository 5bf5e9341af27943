// What depends on a kernel's accumulators. Each result is by instruction.
#pragma once

#include "ir/kernel.hpp"

namespace sennit::ir {

/// The values and Vars that depend on an accumulator, but not through memory or a branch.
std::vector<bool> find_running(const Kernel& kernel);

/// Whether an accumulator decides if the instruction runs.
std::vector<bool> find_guarded(const Kernel& kernel);

}  // namespace sennit::ir
