#include "runtime/agreements.hpp"

#include <algorithm>

namespace sennit::runtime {
namespace {

class Lister {
 public:
  Lister(const graph::Program& program, const passes::Schedule& schedule)
      : program_(program), joins_next_(program.transfers.size()) {
    passes::for_each_launch(schedule.steps, [&](const passes::Launch& launch) {
      if (launch.joins_next) joins_next_[launch.foreign.callback] = true;
      if (!launch.transfer || !launch.transfer->is_collective()) return;
      graph::Party* party = &program.transfers[launch.foreign.callback]->party();
      if (std::ranges::count(parties, party) == 0) parties.push_back(party);
    });
  }

  void list(const std::vector<graph::Node>& nodes, const graph::Party& party,
            std::vector<graph::Listed>& lines) const {
    for (const graph::Node& node : nodes) {
      if (const auto* control = std::get_if<graph::Control>(&node)) {
        lines.push_back({.opens = control});
        list(control->body, party, lines);
        lines.emplace_back();
      } else if (const auto& loop = std::get<graph::Loop>(node); loop.transfer) {
        const graph::Transfer& transfer = *program_.transfers[loop.foreign.callback];
        if (&transfer.party() == &party)
          lines.push_back({&transfer, joins_next_[loop.foreign.callback]});
      }
    }
  }

  std::vector<graph::Party*> parties;  // that it has collectives with

 private:
  const graph::Program& program_;
  std::vector<bool> joins_next_;  // by transfer
};

}  // namespace

Agreements::Agreements(const graph::Program& program, const passes::Schedule& schedule) {
  const Lister lister(program, schedule);
  parties_ = lister.parties;
  for (graph::Party* party : parties_) {
    std::vector<graph::Listed> lines;
    lister.list(program.nodes, *party, lines);
    by_party_.push_back(party->agree_on(lines));
  }
}

void Agreements::refuse(std::string_view cause) const {
  for (graph::Party* party : parties_) party->refuse(cause);
}

bool may_have_lost_transfers(const graph::Program& program) {
  return std::ranges::any_of(program.transfers,
                             [](const auto& transfer) { return transfer->party().has_failed(); });
}

void abandon_transfers(const passes::Step& step, const graph::Program& program,
                       const Failure& failure) {
  // A receive of the wrong message has done its part; anything else may leave a peer waiting.
  const passes::Launch* alone = passes::as_transfer(step);
  if (alone && failure.is_contained) return;
  passes::for_each_launch(std::span(&step, 1), [&](const passes::Launch& launch) {
    if (launch.transfer)
      program.transfers[launch.foreign.callback]->party().abandon(*failure.message);
  });
}

}  // namespace sennit::runtime
