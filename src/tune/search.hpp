#pragma once

#include "passes/schedule.hpp"
#include "sennit/tune.hpp"
#include "support/storage.hpp"

namespace sennit::tune {

/// A graph to tune. Work that conflicts with it must have finished.
struct Tunable {
  const graph::Program& program;
  const passes::Schedule& schedule;
  std::vector<detail::Storage*> storages;  // by buffer of the program
  bool would_fail = false;
};

/// Unless `in_step` with the graph's other ranks, it communicates nothing.
TuneReport search(const Tunable& graph, const TuneOptions& options, bool in_step);

}  // namespace sennit::tune
