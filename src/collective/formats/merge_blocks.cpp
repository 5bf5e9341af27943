// Each merged block keeps the order of one complete run, so it cannot deadlock.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "collective/disjoint_sets.hpp"
#include "collective/formats/write.hpp"
#include "collective/verify/progress.hpp"

namespace sennit::collective {
namespace {

using Times = std::unordered_map<const Op*, std::size_t>;

/// When each op ends in one run.
Times times_of(const Ir& plan) {
  const Events events(plan, geometries_of(plan).front());
  const Run run = run_once(events);
  Times times;
  for (std::size_t time = 0; time < run.sequence.size(); ++time) {
    const Event& event = events[run.sequence[time]];
    if (events.threads[event.thread].is_block) times[event.op] = time;
  }
  return times;
}

/// A pipeline's rounds interleave with other blocks', and a barrier counts blocks.
bool can_merge(const Rank& rank) {
  return std::ranges::none_of(rank.blocks, [](const Block& block) {
    return std::ranges::any_of(block, [](const Op& op) {
      return op.pipeline >= 0 || op.kind == OpKind::Barrier || op.slice.members > 1;
    });
  });
}

Rank merged(const Rank& rank, const Times& times) {
  const auto blocks = static_cast<int>(rank.blocks.size());
  DisjointSets sets(blocks + static_cast<int>(rank.semaphores.size()));
  for (int block = 0; block < blocks; ++block) {
    for (const Op& op : rank.blocks[block]) {
      if (!is_semaphore_op(op)) continue;
      for (const int id : op.ids) sets.unite(block, blocks + id);
    }
  }
  std::map<int, std::map<std::size_t, const Op*>> lists;
  for (int block = 0; block < blocks; ++block) {
    for (const Op& op : rank.blocks[block]) {
      if (op.kind != OpKind::Nop && !is_semaphore_op(op))
        lists[sets.find(block)][times.at(&op)] = &op;
    }
  }
  Rank result;
  for (const auto& [set, ops] : lists) {
    Block& block = result.blocks.emplace_back();
    for (const auto& [time, op] : ops) block.push_back(*op);
  }
  return result;
}

}  // namespace

void merge_blocks(Ir& plan, int most) {
  const auto wanted = [&](const Rank& rank) {
    return std::ssize(rank.semaphores) > most && can_merge(rank);
  };
  if (std::ranges::none_of(plan.ranks, wanted)) return;
  const Times times = times_of(plan);
  for (Rank& rank : plan.ranks) {
    if (wanted(rank)) rank = merged(rank, times);
  }
}

}  // namespace sennit::collective
