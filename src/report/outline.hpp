// A schedule as users see it: nodes, and edges between those of one body.
#pragma once

#include <vector>

#include "passes/schedule.hpp"
#include "sennit/graph_report.hpp"

namespace sennit::report {

/// Scalar arithmetic and markers are not nodes, but a dependence through one still makes an edge.
struct Outline {
  explicit Outline(const passes::Schedule& schedule);

  std::vector<GraphNode> nodes;
  std::vector<const passes::Step*> steps;  // by node
  std::vector<GraphEdge> edges;
};

}  // namespace sennit::report
