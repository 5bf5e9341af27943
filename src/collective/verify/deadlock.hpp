#pragma once

#include <string>
#include <vector>

#include "collective/machine.hpp"

namespace sennit::collective {

/// Follows who waits for whom among the stuck threads, to a cycle or to what nobody will give.
std::string explain_deadlock(const Events& events, const Machine& machine,
                             const std::vector<int>& stuck);

}  // namespace sennit::collective
