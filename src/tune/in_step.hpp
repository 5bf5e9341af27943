#pragma once

#include "runtime/recording.hpp"
#include "tune/journal.hpp"

namespace sennit::tune {

/// Those that the program has collectives with, in order.
std::vector<graph::Party*> parties_of(const graph::Program& program);

/// Collective. Times each way of each of the party's collectives, on memory of its own, and adds
/// the winners to `knobs`. No kernel runs: a loop that is cut into chunks is stood in for by a
/// wait.
void tune_in_step(const runtime::Recording& recording, const passes::Schedule& schedule,
                  graph::Party& party, double seconds, Journal& journal, const TuneOptions& options,
                  passes::Knobs& knobs);

}  // namespace sennit::tune
