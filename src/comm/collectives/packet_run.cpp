#include "comm/collectives/packet_run.hpp"

#include <algorithm>
#include <map>

#include "support/error.hpp"

namespace sennit::comm {

void PacketRun::prepare(const collective::Rounds& plan, Wiring& wiring) {
  using collective::Buffer;
  ensure(plan.cells == 1 && plan.in_place, "a plan for packets is in place, on one cell");
  const auto add = [&](bool sends, int peer) {
    steps_.push_back({sends, peer, &wiring.link(peer, true),
                      wiring.transport ? &wiring.link(peer, false) : nullptr});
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
    if (count(true) == 1 && count(false) == 1) step.swapping = wiring.swapping_link(step.peer);
  }
  most_shared_bytes_ = wiring.shared_message_bytes;
}

bool PacketRun::pass(const Step& step, int patience) {
  Link& link = *(bytes_ <= most_shared_bytes_ ? step.link : step.mpi_link);
  if (step.sends) {
    std::byte* const to = link.try_reserve(bytes_);
    if (!to) return false;
    if (bytes_ > 0) std::memcpy(to, data_, bytes_);
    link.post(fingerprint_);
    return true;
  }
  for (; patience > 0; --patience) {
    const std::byte* const from = link.try_take(bytes_, fingerprint_);
    if (!from) continue;
    add(0, from, bytes_);
    link.release();
    return true;
  }
  return false;
}

}  // namespace sennit::comm
