// Whether every thread reaches its end.
#pragma once

#include <optional>
#include <vector>

#include "collective/events.hpp"

namespace sennit::collective {

/// One complete run.
struct Run {
  std::vector<int> sequence;
  std::vector<int> packet_writer;  // by event: whom an Await waited for
};

/// Runs the events in one order, or reports the deadlock. Unless two blocks compete for a counter,
/// nothing that could run ever stops being able to, so that one order speaks for all.
std::optional<Run> run_once(const Events& events, Report& report);
/// The same, for a plan that is known not to deadlock.
Run run_once(const Events& events);

}  // namespace sennit::collective
