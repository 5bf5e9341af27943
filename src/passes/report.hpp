// What the passes did, in numbers and in words.
#pragma once

#include <string>

#include "passes/schedule.hpp"
#include "sennit/graph.hpp"

namespace sennit::passes {

GraphStats stats_of(const Schedule& schedule);
std::string explain(const Schedule& schedule);

}  // namespace sennit::passes
