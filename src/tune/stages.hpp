// The stages of a search: a climb finds finalists, they take turns with the default, and then the
// ranks time their collectives together. The slowest rank's times count.
#pragma once

#include <limits>

#include "tune/search.hpp"
#include "tune/worker/pool.hpp"

namespace sennit::tune {

/// Pattern search, from the default, what an interrupted search had found, and `seeds`. It goes on
/// until the journal's clock reads `until`. Returns those that seemed to beat the default, best
/// first.
std::vector<std::string> climb(Pool& pool, Journal& journal, std::vector<std::string> seeds,
                               const TuneOptions& options, double until);

/// Gives each rank's value. With no rank group, just this one's.
template <class T>
std::vector<T> from_all(graph::RankGroup* rank_group, const T& own) {
  if (!rank_group) return {own};
  std::vector<T> all;
  for (const std::string& bytes : rank_group->exchange({.call = "tune"}, encode(own)))
    all.push_back(decode<T>(bytes));
  return all;
}

/// Infinite for one that has failed.
struct Standing {
  double seconds = std::numeric_limits<double>::infinity();
  double at_worst = std::numeric_limits<double>::infinity();  // that its rounds make likely
};

/// By contender, then by round. The first is the default; one that failed has none.
std::vector<Standing> standings_of(const std::vector<std::vector<double>>& samples);

/// The default, and then each of `configs`, in one worker, until the journal's clock reads `until`.
std::vector<Standing> retime(Pool& pool, Journal& journal, const std::vector<std::string>& configs,
                             double until);

struct Verdict {
  std::size_t winner = 0;  // the default, unless that is clearly beaten
  double default_seconds = 0;
  double best_seconds = 0;
};

/// Collective.
Verdict judge(graph::RankGroup* rank_group, const std::vector<Standing>& own);

/// The groups of several ranks that the program has collectives with, in order.
std::vector<graph::RankGroup*> rank_groups_of(const graph::Program& program);

/// Collective. Times each way of each of the rank group's collectives, on memory of its own, and
/// adds the winners to `knobs`. No kernel runs: a loop that is cut into chunks is stood in for by a
/// wait.
void tune_in_step(const Tunable& tuned, graph::RankGroup& rank_group, double seconds,
                  Journal& journal, const TuneOptions& options, passes::Knobs& knobs);

}  // namespace sennit::tune
