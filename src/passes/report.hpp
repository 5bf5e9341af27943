// What the passes did: in numbers, in words, and as a picture.
#pragma once

#include <string>

#include "passes/schedule.hpp"
#include "sennit/graph_report.hpp"

namespace sennit::passes {

GraphStats stats_of(const Schedule& schedule);
std::string explain(const Schedule& schedule);
/// In Graphviz's language.
std::string draw(const Schedule& schedule);

/// Its range: `[0, 8) x [1, 7)`.
std::string describe(const Launch& launch);

}  // namespace sennit::passes
