#include "comm/collectives/flat_plan.hpp"

namespace sennit::comm {

using collective::Operand;

FlatPlan::Place FlatPlan::place_of(const Operand& operand) {
  return {static_cast<int>(operand.buffer), operand.share + operand.cell, operand.is_original};
}

FlatPlan::FlatPlan(const collective::Rounds& plan, Wiring& wiring) {
  const Place spare{static_cast<int>(collective::Buffer::Scratch), plan.scratch_cells};
  for (const collective::Round& round : plan.rounds) {
    for (const collective::Contact& contact : round.contacts) {
      for (const collective::Span& span : contact.offered)
        steps_.push_back({&wiring.link(contact.peer, true), true, place_of(span.at)});
    }
    for (const collective::Sum& sum : round.sums) add(sum, spare, wiring);
    for (const collective::Contact& contact : round.contacts) {
      for (const collective::Span& span : contact.delivered)
        steps_.push_back({.link = &wiring.link(contact.peer, true), .to = place_of(span.at)});
    }
  }
}

void FlatPlan::add(const collective::Sum& sum, Place spare, Wiring& wiring) {
  const auto link_of = [&](const Operand& operand) {
    return operand.contact < 0 ? nullptr : &wiring.link(operand.rank, true);
  };
  // A target may be a later term, so only the last step can write it.
  const bool has_one_target = sum.targets.size() == 1 && !link_of(sum.targets[0]);
  std::optional<Place> so_far;
  for (const Operand& source : sum.sources) {
    const bool ends = has_one_target && &source == &sum.sources.back();
    if (!so_far && !ends && !link_of(source)) {
      so_far = place_of(source);
      continue;
    }
    const Place to = ends ? place_of(sum.targets[0]) : spare;
    steps_.push_back({link_of(source), false, place_of(source), to, so_far});
    so_far = to;
  }
  if (has_one_target) return;
  for (const Operand& target : sum.targets) {
    steps_.push_back(
        {link_of(target), link_of(target) != nullptr, so_far.value_or(spare), place_of(target)});
  }
}

}  // namespace sennit::comm
