// A kernel that does the same over another range. Each is empty where that cannot be had.
#pragma once

#include "passes/launch.hpp"

namespace sennit::passes {

/// `range` has the same extents, and starts nearby.
std::optional<KernelStep> shifted(KernelStep launch, const ir::Box& range);

/// `range` holds the launch's own. The other iterations do nothing.
std::optional<KernelStep> widened(KernelStep launch, const ir::Box& range);

/// Each iteration does what all those along a short dimension did. The range loses that dimension.
std::optional<KernelStep> unrolled(KernelStep launch, int dimension, Id most_instrs);

}  // namespace sennit::passes
