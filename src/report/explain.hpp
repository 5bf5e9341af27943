// What the passes did: in numbers, in words, and as a picture.
#pragma once

#include <string>

#include "passes/schedule.hpp"
#include "sennit/graph_report.hpp"

namespace sennit::report {

GraphStats stats_of(const passes::Schedule& schedule);
std::string explain(const passes::Schedule& schedule);
/// In Graphviz's language.
std::string draw(const passes::Schedule& schedule);

/// Its range: `[0, 8) x [1, 7)`.
std::string describe(const passes::Launch& launch);

}  // namespace sennit::report
