#pragma once

#include <set>

#include "trace/reducers/sample.hpp"
#include "trace/reducers/value_graph.hpp"

namespace sennit::trace {

/// The code that computes `after` from `before`, through the nodes `between`. What does not depend
/// on an accumulator becomes an input, unless it only compares or selects among other inputs.
/// `before` is empty if `after` depends on no accumulator.
Update cut_update(const ValueGraph& graph, const Rule& rule, const Parts& before,
                  const std::set<ir::Id>& between, const Parts& after);

}  // namespace sennit::trace
