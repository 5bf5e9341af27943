// How two ranks agree that NCCL will carry what they are about to swap. Each offers a digest of the
// messages and later votes on it, once; it takes two votes for. A rank votes against if it has
// waited long for any peer: that one may be waiting, through others, for what this one holds.
#pragma once

#include <chrono>
#include <map>
#include <set>

#include "comm/communicator_state.hpp"

namespace sennit::comm::gpu {

class Offers {
 public:
  explicit Offers(CommunicatorState& group) : group_(group) {}

  /// Returns the peers that agree. `has_sent(peer)` says that it has sent through the host. It
  /// takes the lock.
  std::set<int> settle(const Source& source, const std::map<int, std::uint64_t>& digests,
                       detail::FunctionRef<bool(int)> has_sent);
  /// Asked once for each exchange. Not for a while after long waits: round a ring, the next message
  /// may well come only once the last has been passed on.
  bool may_hold_one_way() {
    if (exchanges_to_skip_ > 0) --exchanges_to_skip_;
    return exchanges_to_skip_ == 0;
  }
  /// Takes in notes, and declines offers from peers whose messages this rank is waiting for.
  void listen();

 private:
  enum class Word : std::uint8_t { Offer, For, Against, Decline };

  struct Note {
    Word word = Word::Against;
    std::uint64_t digest = 0;
  };

  struct Heard {
    Note last;  // its offer, or its vote on that
    std::uint64_t voted_for = 0;
    std::uint64_t declined = 0;  // of this rank's offers
    std::uint64_t answered = 0;  // of its own
  };

  static constexpr std::chrono::microseconds most_patience{250000};

  void tell(int peer, Note note) const;
  void take_notes();
  void learn(bool were_answered);

  CommunicatorState& group_;
  std::map<int, Heard> heard_;
  std::chrono::microseconds patience_ = most_patience;
  int exchanges_to_skip_ = 0;
  int next_skip_ = 0;
  std::map<int, std::uint64_t> offered_;  // while it settles
};

}  // namespace sennit::comm::gpu
