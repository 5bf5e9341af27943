#pragma once

#include <vector>

#include "passes/launch.hpp"

namespace sennit::passes {

/// A launch for each store, if they are few and may run in any order; otherwise none.
std::vector<Launch> split_stores(const Launch& launch);

}  // namespace sennit::passes
