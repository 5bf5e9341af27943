#include "comm/gpu/offers.hpp"

#include <algorithm>
#include <cstring>

#include "comm/transport/backoff.hpp"
#include "comm/transport/tags.hpp"

namespace sennit::comm::gpu {
namespace {

constexpr std::chrono::microseconds least_patience(4000);
constexpr std::chrono::microseconds patience_regained(50);

}  // namespace

void Offers::tell(int peer, Note note) const {
  Wiring& wiring = group_.wiring;
  wiring.channels.send_note({reinterpret_cast<const char*>(&note), sizeof note}, peer, tags::offer,
                            wiring.outbox);
}

void Offers::take_notes() {
  while (const auto arrival = group_.wiring.channels.take_note(tags::offer)) {
    Note note;
    std::memcpy(static_cast<void*>(&note), arrival->contents.data(), sizeof note);
    Heard& heard = heard_[arrival->source];
    if (note.word == Word::For) heard.voted_for = note.digest;
    if (note.word == Word::Decline) {
      heard.declined = note.digest;
    } else {
      heard.last = note;
    }
  }
}

void Offers::listen() {
  take_notes();
  for (auto& [peer, heard] : heard_) {
    const bool is_in_vain = heard.last.word == Word::Offer && !offered_.contains(peer) &&
                            group_.mailbox.awaits_word_from(peer);
    if (is_in_vain && std::exchange(heard.answered, heard.last.digest) != heard.last.digest)
      tell(peer, {Word::Decline, heard.last.digest});
  }
}

/// A program whose ranks keep waiting for each other must not keep paying for it.
void Offers::learn(bool were_answered) {
  constexpr int most_to_skip = 4096;
  if (!were_answered) {
    patience_ = std::max(patience_ / 4, least_patience);
    exchanges_to_skip_ = std::exchange(next_skip_, std::clamp(4 * next_skip_, 4, most_to_skip));
  } else if (exchanges_to_skip_ == 0) {
    patience_ = std::min(patience_ + patience_regained, most_patience);
    next_skip_ /= 2;
  }
}

std::set<int> Offers::settle(const Source& source, const std::map<int, std::uint64_t>& digests,
                             detail::FunctionRef<bool(int)> has_sent) {
  if (digests.empty()) return {};
  Lock lock = group_.enter(source);
  offered_ = digests;
  for (const auto& [peer, digest] : digests) tell(peer, {Word::Offer, digest});
  const auto matches = [&](int peer) {
    const Note& last = heard_[peer].last;
    return last.digest == digests.at(peer) && last.word != Word::Against;
  };
  const auto has_answered = [&](const auto& offer) {
    const auto& [peer, digest] = offer;
    const Heard& heard = heard_[peer];
    return heard.last.digest == digest || heard.last.word == Word::Offer ||
           heard.declined == digest || has_sent(peer);
  };
  std::set<int> agreed;
  const auto what = [&] { return source.name() + ", to agree with its peers on NCCL"; };

  const Backoff since_offers;
  const auto have_all_answered = [&] {
    take_notes();
    return std::ranges::all_of(digests, has_answered) || since_offers.waited() > patience_;
  };
  group_.wait(lock, source, {have_all_answered, what});
  learn(std::ranges::all_of(digests, has_answered));
  for (const auto& [peer, digest] : digests) {
    if (matches(peer)) agreed.insert(peer);
    tell(peer, {matches(peer) ? Word::For : Word::Against, digest});
  }

  const auto have_all_voted = [&] {
    take_notes();
    return std::ranges::all_of(agreed, [&](int peer) {
      return heard_[peer].voted_for == digests.at(peer) || !matches(peer);
    });
  };
  group_.wait(lock, source, {have_all_voted, what});
  offered_.clear();
  std::erase_if(agreed, [&](int peer) { return heard_[peer].voted_for != digests.at(peer); });
  return agreed;
}

}  // namespace sennit::comm::gpu
