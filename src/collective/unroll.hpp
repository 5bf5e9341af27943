#pragma once

#include "collective/events.hpp"

namespace sennit::collective {

/// Fills in the events, threads and counters from the plan.
void unroll(Events& events);

}  // namespace sennit::collective
