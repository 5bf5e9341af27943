#include "runtime/execute/agreements.hpp"

#include <algorithm>

namespace sennit::runtime {
namespace {

/// `joins_next` is by transfer.
void list_transfers(const std::vector<graph::Node>& nodes, const graph::Program& program,
                    const graph::RankGroup* rank_group, const std::vector<bool>& joins_next,
                    std::vector<graph::Listed>& lines) {
  for (const graph::Node& node : nodes) {
    if (const auto* control = std::get_if<graph::Control>(&node)) {
      lines.push_back({.opens = control});
      list_transfers(control->body, program, rank_group, joins_next, lines);
      lines.emplace_back();
    } else if (const auto& loop = std::get<graph::Loop>(node); loop.transfer) {
      const graph::Transfer& transfer = *program.transfers[loop.foreign.callback];
      if (&transfer.rank_group() == rank_group)
        lines.push_back({&transfer, joins_next[loop.foreign.callback]});
    }
  }
}

}  // namespace

Agreements::Agreements(const graph::Program& program, const passes::Schedule& schedule) {
  std::vector<bool> joins_next(program.transfers.size());
  passes::for_each_launch<passes::TransferStep>(schedule.steps, [&](const auto& launch) {
    if (launch.joins_next) joins_next[launch.foreign.callback] = true;
    if (!launch.transfer->is_collective()) return;
    graph::RankGroup* rank_group = &program.transfers[launch.foreign.callback]->rank_group();
    if (std::ranges::count(rank_groups_, rank_group) == 0) rank_groups_.push_back(rank_group);
  });
  for (graph::RankGroup* rank_group : rank_groups_) {
    std::vector<graph::Listed> lines;
    list_transfers(program.nodes, program, rank_group, joins_next, lines);
    by_rank_group_.push_back(rank_group->agree_on(lines));
  }
}

void Agreements::refuse(std::string_view cause) const {
  for (graph::RankGroup* rank_group : rank_groups_) rank_group->refuse(cause);
}

bool may_have_lost_transfers(const graph::Program& program) {
  return std::ranges::any_of(
      program.transfers, [](const auto& transfer) { return transfer->rank_group().has_failed(); });
}

void abandon_transfers(const passes::Step& step, const graph::Program& program,
                       const Failure& failure) {
  // A receive of the wrong message has done its part; anything else may leave a peer waiting.
  if (std::holds_alternative<passes::TransferStep>(step) && failure.is_contained) return;
  passes::for_each_launch<passes::TransferStep>(std::span(&step, 1), [&](const auto& launch) {
    program.transfers[launch.foreign.callback]->rank_group().abandon(*failure.message);
  });
}

}  // namespace sennit::runtime
