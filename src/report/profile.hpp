#pragma once

#include "backend/probe.hpp"
#include "passes/schedule.hpp"
#include "sennit/graph_report.hpp"

namespace sennit::report {

/// From what one launch, of `seconds` in all, left in `meters`.
GraphProfile make_profile(const passes::Schedule& schedule, const backend::Meters& meters,
                          double seconds);

}  // namespace sennit::report
