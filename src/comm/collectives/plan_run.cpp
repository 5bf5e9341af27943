// In a round, a rank offers the cells that its peers read, gathers what it reads, computes, posts
// what it wrote, and collects what its peers wrote. Where they reach each other's memory, the same
// messages go empty: an offer says "you may", and a post says "I have".
#include "comm/collectives/plan_run.hpp"

#include <algorithm>
#include <cstring>

#include "support/rounding.hpp"

namespace sennit::comm {

using collective::Buffer;
using collective::Contact;
using collective::Span;

std::int64_t cell_bytes_for(const collective::Rounds& plan, std::int64_t bytes,
                            std::int64_t element_bytes) {
  if (plan.cells == 1) return bytes;
  const bool on_lines = !plan.needs_even_cells && bytes >= plan.cells * cache_line_bytes;
  return round_up(ceil_div(bytes, plan.cells), on_lines ? cache_line_bytes : element_bytes);
}

void PlanRun::begin(const Piece& piece) {
  piece_ = piece;
  scratch_.at_least(piece.plan->scratch_cells * piece.cell_bytes);
  round_ = 0;
  enter_round();
}

void PlanRun::enter_round() {
  computed_ = false;
  exchanges_.clear();
  if (round_ == piece_.plan->rounds.size()) return;
  for (const Contact& contact : piece_.plan->rounds[round_].contacts)
    exchanges_.push_back({&wiring_.link(contact.peer, piece_.may_share)});
}

std::int64_t PlanRun::bytes_of(collective::Extent extent) const {
  return std::clamp<std::int64_t>(piece_.bytes - extent.first * piece_.cell_bytes, 0,
                                  extent.cells * piece_.cell_bytes);
}

std::int64_t PlanRun::bytes_of(const std::vector<Span>& spans) const {
  std::int64_t bytes = 0;
  for (const Span& span : spans) bytes += bytes_of(span.extent);
  return is_direct() ? 0 : bytes;
}

std::byte* PlanRun::address_of(const collective::Operand& operand) const {
  const std::int64_t offset = operand.cell * piece_.cell_bytes;
  if (operand.buffer == Buffer::Scratch) return scratch_.data() + offset;
  if (operand.is_original && piece_.original) return piece_.original + piece_.offset + offset;
  const Buffers& buffers =
      operand.rank == wiring_.rank ? piece_.own : piece_.of_peers[operand.rank];
  return buffers[static_cast<int>(operand.buffer)] + operand.share * piece_.share_bytes +
         piece_.offset + offset;
}

bool PlanRun::offer(const Contact& contact, Exchange& exchange) {
  // Ranks that reach each other have met before the first round, and pieces do not overlap.
  const bool is_due = is_direct()
                          ? round_ > 0 && contact.offered.size() + contact.delivered.size() > 0
                          : !contact.offered.empty();
  if (!is_due) return true;
  std::byte* to = exchange.link->try_reserve(bytes_of(contact.offered));
  if (!to) return false;
  exchange.offered = to;
  for (const Span& span : contact.offered) {
    const std::int64_t bytes = is_direct() ? 0 : bytes_of(span.extent);
    if (bytes > 0) std::memcpy(to, address_of(span.at), bytes);
    to += bytes;
  }
  exchange.link->post(piece_.fingerprint);
  exchange.offer_number = exchange.link->posted();
  return true;
}

bool PlanRun::gather(const Contact& contact, Exchange& exchange) {
  const bool touches = !contact.read.empty() || !contact.written.empty();
  if (!exchange.incoming && (is_direct() ? touches && round_ > 0 : !contact.read.empty())) {
    exchange.incoming = exchange.link->try_take(bytes_of(contact.read), piece_.fingerprint);
    if (!exchange.incoming) return false;
  }
  if (is_direct() ? !touches : contact.written.empty()) return true;
  exchange.edits = contact.edits_its && may_edit(exchange);
  exchange.outgoing =
      exchange.edits ? exchange.incoming : exchange.link->try_reserve(bytes_of(contact.written));
  return exchange.outgoing != nullptr;
}

void PlanRun::combine(std::int64_t bytes) {
  std::byte* const first = targets_[0];
  std::byte* const second = targets_.size() > 1 ? targets_[1] : nullptr;
  std::size_t written = 2;
  if (sources_.size() == 1) {
    if (first != sources_[0]) std::memcpy(first, sources_[0], bytes);
    written = 1;
  } else if (sources_.size() == 2) {
    piece_.combine.run(first, second, sources_[0], sources_[1], bytes);
  } else {
    constexpr std::int64_t strip = 4096;
    alignas(64) std::array<std::byte, strip> sum;  // apart, since a target may be a later source
    for (std::int64_t at = 0; at < bytes; at += strip) {
      const std::int64_t length = std::min(strip, bytes - at);
      const std::byte* so_far = sources_[0] + at;
      for (std::size_t k = 1; k + 1 < sources_.size(); ++k, so_far = sum.data())
        piece_.combine.run(sum.data(), nullptr, so_far, sources_[k] + at, length);
      piece_.combine.run(first + at, second ? second + at : nullptr, so_far, sources_.back() + at,
                         length);
    }
  }
  for (; written < targets_.size(); ++written) {
    if (targets_[written] != first) std::memcpy(targets_[written], first, bytes);
  }
}

void PlanRun::compute(const collective::Sum& sum) {
  const std::int64_t bytes = bytes_of(sum.extent);
  if (bytes == 0) return;
  const auto next = [&](auto*& cursor) { return std::exchange(cursor, cursor + bytes); };
  sources_.clear();
  targets_.clear();
  for (const collective::Operand& source : sum.sources) {
    sources_.push_back(source.contact < 0 || is_direct()
                           ? address_of(source)
                           : next(exchanges_[source.contact].incoming));
  }
  for (const collective::Operand& target : sum.targets) {
    targets_.push_back(target.contact < 0 || is_direct()
                           ? address_of(target)
                           : next(exchanges_[target.contact].outgoing));
  }
  combine(bytes);
}

void PlanRun::compute(const collective::Round& round) {
  for (const collective::Sum& sum : round.sums) compute(sum);
  for (const Exchange& exchange : exchanges_) {
    if (exchange.incoming) exchange.link->release(exchange.edits);
    if (exchange.outgoing && !exchange.edits) exchange.link->post(piece_.fingerprint);
  }
  computed_ = true;
}

bool PlanRun::collect(const Contact& contact, Exchange& exchange) {
  if (contact.delivered.empty() && (!is_direct() || contact.offered.empty())) return true;
  const bool is_edited = contact.edits_ours && may_edit(exchange);
  if (is_edited && !exchange.link->has_released(exchange.offer_number)) return false;
  const std::byte* from =
      is_edited ? exchange.offered
                : exchange.link->try_take(bytes_of(contact.delivered), piece_.fingerprint);
  if (!from) return false;
  for (const Span& span : contact.delivered) {
    const std::int64_t bytes = is_direct() ? 0 : bytes_of(span.extent);
    if (bytes > 0) std::memcpy(address_of(span.at), from, bytes);
    from += bytes;
  }
  if (is_edited) {
    exchange.link->reuse_room_of(exchange.offer_number);
  } else {
    exchange.link->release();
  }
  return true;
}

bool PlanRun::advance(bool& moved) {
  for (; round_ < piece_.plan->rounds.size(); ++round_, enter_round()) {
    const collective::Round& round = piece_.plan->rounds[round_];
    const auto finish = [&](Phase phase, auto step) {
      bool all = true;
      for (std::size_t k = 0; k < exchanges_.size(); ++k) {
        Exchange& exchange = exchanges_[k];
        if (exchange.phase == phase && (this->*step)(round.contacts[k], exchange)) {
          exchange.phase = static_cast<Phase>(static_cast<int>(phase) + 1);
          moved = true;
        }
        if (exchange.phase > phase) continue;
        all = false;
        awaited_ = round.contacts[k].peer;
      }
      return all;
    };
    if (!computed_) {
      finish(Phase::Offer, &PlanRun::offer);
      if (!finish(Phase::Gather, &PlanRun::gather)) return false;
      compute(round);
    }
    if (!finish(Phase::Collect, &PlanRun::collect)) return false;
  }
  return true;
}

}  // namespace sennit::comm
