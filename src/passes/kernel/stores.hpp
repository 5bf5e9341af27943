#pragma once

#include <vector>

#include "passes/launch.hpp"

namespace sennit::passes {

/// Its kernel, as the pass forward_stores leaves it.
ir::Kernel with_stores_forwarded(const KernelStep& launch);

/// A launch for each store, if they are few and may run in any order; otherwise none.
std::vector<KernelStep> split_stores(const KernelStep& launch);

}  // namespace sennit::passes
