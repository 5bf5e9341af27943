#include "comm/packet_run.hpp"

#include <algorithm>
#include <map>

#include "support/error.hpp"

namespace sennit::comm {

void PacketRun::prepare(const collective::Rounds& plan, Wiring& wiring) {
  using collective::Buffer;
  ensure(plan.cells == 1 && plan.in_place, "a plan for packets is in place, on one cell");
  const auto add = [&](bool sends, int peer) {
    steps_.push_back({sends, peer, &wiring.link(peer, true), &wiring.link(peer, false)});
  };
  std::map<int, int> senders;  // by cell of scratch
  for (const collective::Round& round : plan.rounds) {
    for (const collective::Sum& sum : round.sums) {
      for (const collective::Operand& source : sum.sources) {
        if (source.buffer == Buffer::Scratch) add(false, senders.at(source.cell));
      }
      for (const collective::Operand& target : sum.targets) {
        if (target.rank != wiring.rank) add(true, target.rank);
      }
    }
    for (const collective::Contact& contact : round.contacts) {
      for (const collective::Span& span : contact.delivered) senders[span.at.cell] = contact.peer;
    }
  }
  for (Step& step : steps_) {
    const auto count = [&](bool sends) {
      return std::ranges::count_if(steps_, [&](const Step& other) {
        return other.peer == step.peer && other.sends == sends;
      });
    };
    if (count(true) == 1 && count(false) == 1) step.link = &wiring.link_for_swaps(step.peer);
  }
  most_shared_bytes_ = wiring.shared_message_bytes;
}

}  // namespace sennit::comm
