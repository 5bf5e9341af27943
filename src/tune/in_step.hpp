#pragma once

#include "tune/journal.hpp"
#include "tune/search.hpp"

namespace sennit::tune {

/// Those that the program has collectives with, in order.
std::vector<graph::RankGroup*> rank_groups_of(const graph::Program& program);

/// Collective. Times each way of each of the rank group's collectives, on memory of its own, and
/// adds the winners to `knobs`. No kernel runs: a loop that is cut into chunks is stood in for by a
/// wait.
void tune_in_step(const Tunable& tuned, graph::RankGroup& rank_group, double seconds,
                  Journal& journal, const TuneOptions& options, passes::Knobs& knobs);

}  // namespace sennit::tune
