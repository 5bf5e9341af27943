#pragma once

#include <map>
#include <tuple>

#include "graph/program.hpp"
#include "passes/knobs.hpp"

namespace sennit::passes {

/// Numbers a program's loops and collectives, as knobs name them. Show it each once, in order.
class Sites {
 public:
  /// `every_site` for what has no knobs of its own.
  int of(const graph::Loop& loop) {
    if (loop.transfer && loop.transfer->is_collective()) return collectives_++;
    if (loop.role != graph::Role::Loop) return every_site;
    const std::tuple key(loop.body->id.low, loop.body->id.high, loop.range.size());
    return loops_.try_emplace(key, static_cast<int>(loops_.size())).first->second;
  }

 private:
  std::map<std::tuple<std::uint64_t, std::uint64_t, std::int64_t>, int> loops_;
  int collectives_ = 0;
};

}  // namespace sennit::passes
