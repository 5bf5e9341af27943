#include "comm/collectives/buffer_handshake.hpp"

#include <cstring>

namespace sennit::comm {

void BufferHandshake::begin(Wiring& wiring, const collective::Rounds& plan, Buffers own,
                            std::uint64_t fingerprint) {
  *this = {};
  fingerprint_ = fingerprint;
  all_reach_ = true;
  for (const int b : {0, 1}) {
    if (!plan.reaches(static_cast<collective::Buffer>(b))) continue;
    if (const auto [array, offset] = wiring.array_at(own[b]); array) {
      arrays_[b] = array;
      places_[b] = {array->number, offset};
    } else {
      all_reach_ = false;
    }
  }
}

bool BufferHandshake::advance(Wiring& wiring, std::vector<Buffers>& peers) {
  for (; next_to_tell_ < wiring.size; ++next_to_tell_) {
    if (next_to_tell_ == wiring.rank) continue;
    Link& link = wiring.link(next_to_tell_, true);
    std::byte* const to = link.try_reserve(sizeof places_);
    if (!to) return false;
    std::memcpy(to, places_.data(), sizeof places_);
    link.post(fingerprint_);
  }
  peers.resize(wiring.size);
  for (; next_to_hear_ < wiring.size; ++next_to_hear_) {
    if (next_to_hear_ == wiring.rank) continue;
    Link& link = wiring.link(next_to_hear_, true);
    std::array<Place, 2> theirs;
    const std::byte* const from = link.try_take(sizeof theirs, fingerprint_);
    if (!from) return false;
    std::memcpy(static_cast<void*>(theirs.data()), from, sizeof theirs);
    link.release();
    for (const int b : {0, 1}) {
      all_reach_ &= theirs[b].array == places_[b].array;
      if (all_reach_ && arrays_[b])
        peers[next_to_hear_][b] = arrays_[b]->by_rank[next_to_hear_].data() + theirs[b].offset;
    }
  }
  if (!all_reach_) peers.clear();
  arrays_ = {};  // this rank's own view keeps them mapped
  return true;
}

}  // namespace sennit::comm
