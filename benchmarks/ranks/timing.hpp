#pragma once

#include <functional>
#include <vector>

#include "benchmarks/ranks/suite.hpp"

namespace sennit::bench {

/// In interleaved rounds of about `seconds` each, from a barrier until the slowest rank has ended.
std::vector<Timing> time_together(const std::vector<std::function<void()>>& actions, double seconds,
                                  int rounds);

CollectiveTimes time_collective(collective::Collective collective, std::int64_t bytes,
                                const std::optional<collective::Plan>& plan);
std::vector<OverlapTimes> time_overlap();

}  // namespace sennit::bench
