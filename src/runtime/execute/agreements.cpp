#include "runtime/execute/agreements.hpp"

#include <algorithm>

namespace sennit::runtime {
namespace {

class Lister {
 public:
  Lister(const graph::Program& program, const passes::Schedule& schedule)
      : program_(program), joins_next_(program.transfers.size()) {
    passes::for_each_launch<passes::TransferStep>(
        schedule.steps, [&](const passes::TransferStep& launch) {
          if (launch.joins_next) joins_next_[launch.foreign.callback] = true;
          if (!launch.transfer->is_collective()) return;
          graph::RankGroup* rank_group = &program.transfers[launch.foreign.callback]->rank_group();
          if (std::ranges::count(rank_groups, rank_group) == 0) rank_groups.push_back(rank_group);
        });
  }

  void list(const std::vector<graph::Node>& nodes, const graph::RankGroup& rank_group,
            std::vector<graph::Listed>& lines) const {
    for (const graph::Node& node : nodes) {
      if (const auto* control = std::get_if<graph::Control>(&node)) {
        lines.push_back({.opens = control});
        list(control->body, rank_group, lines);
        lines.emplace_back();
      } else if (const auto& loop = std::get<graph::Loop>(node); loop.transfer) {
        const graph::Transfer& transfer = *program_.transfers[loop.foreign.callback];
        if (&transfer.rank_group() == &rank_group)
          lines.push_back({&transfer, joins_next_[loop.foreign.callback]});
      }
    }
  }

  std::vector<graph::RankGroup*> rank_groups;  // that it has collectives with

 private:
  const graph::Program& program_;
  std::vector<bool> joins_next_;  // by transfer
};

}  // namespace

Agreements::Agreements(const graph::Program& program, const passes::Schedule& schedule) {
  const Lister lister(program, schedule);
  rank_groups_ = lister.rank_groups;
  for (graph::RankGroup* rank_group : rank_groups_) {
    std::vector<graph::Listed> lines;
    lister.list(program.nodes, *rank_group, lines);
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
  passes::for_each_launch<passes::TransferStep>(
      std::span(&step, 1), [&](const passes::TransferStep& launch) {
        program.transfers[launch.foreign.callback]->rank_group().abandon(*failure.message);
      });
}

}  // namespace sennit::runtime
