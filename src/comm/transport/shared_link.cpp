// Every message has a place in a long ring, so that a root can run well ahead. A short one lies
// there, and a longer one in one of a few buffers. Each says how many its sender has taken, so
// ranks that both send never ask.
#include <array>

#include "comm/transport/link.hpp"
#include "comm/transport/slot.hpp"

namespace sennit::comm {
namespace {

constexpr std::uint32_t places = 64;
constexpr std::int64_t place_bytes = 5 * cache_line_bytes;
constexpr std::int64_t most_in_place = place_bytes - sizeof(Head);
/// Each time takes the count's cache line from a sender that is looking at it.
constexpr std::uint32_t messages_between_counts = 16;
/// With two, each of two ranks could hold one of the other's while it needs room for its answer.
constexpr std::uint8_t buffers = 4;

/// In a stream of short messages, so many misses overlap.
constexpr std::uint32_t places_ahead = 4;

template <bool ToWrite>
void fetch_place(const std::byte* place, std::int64_t message_bytes) {
  for (std::int64_t at = 0; at < message_bytes + std::int64_t{sizeof(Head)};
       at += cache_line_bytes) {
#if defined(__x86_64__)
    if (ToWrite) {
      asm("prefetchw %0" : : "m"(place[at]));  // which the compiler keeps for newer CPUs
      continue;
    }
#endif
    __builtin_prefetch(place + at, ToWrite);
  }
}

class Inbox {
 public:
  Inbox(std::byte* memory, std::int64_t message_bytes)
      : memory_(memory), message_bytes_(message_bytes) {}

  [[nodiscard]] std::atomic<std::uint32_t>& taken() const {
    return *reinterpret_cast<std::atomic<std::uint32_t>*>(memory_);
  }
  [[nodiscard]] std::byte* place(std::uint32_t message) const {
    return memory_ + line_pair + message % places * place_bytes;
  }
  /// A longer message has the number of its buffer here.
  [[nodiscard]] std::byte* after_head(std::uint32_t message) const {
    return place(message) + sizeof(Head);
  }
  [[nodiscard]] std::byte* buffer(std::byte number) const {
    return memory_ + line_pair + places * place_bytes + static_cast<int>(number) * message_bytes_;
  }

 private:
  std::byte* memory_;
  std::int64_t message_bytes_;
};

class SharedLink final : public Link {
 public:
  SharedLink(Inbox own, Inbox peers) : own_(own), peers_(peers) {}

  std::byte* try_reserve(std::int64_t bytes) override {
    if (!has_released(sent_ - places + 1)) return nullptr;
    is_sending_long_ = bytes > most_in_place;
    if (!is_sending_long_) {
      if (sent_ - taken_by_peer_ < places - places_ahead)
        fetch_place<true>(peers_.place(sent_ + places_ahead), bytes);
      return peers_.after_head(sent_);
    }
    // A user from a whole ring ago has been released.
    const std::uint32_t last_user = last_users_[next_buffer_];
    if (sent_ - last_user < places && !has_released(last_user)) return nullptr;
    return peers_.buffer(std::byte{next_buffer_});
  }

  void post(std::uint64_t fingerprint) override {
    if (is_sending_long_) {
      *peers_.after_head(sent_) = std::byte{next_buffer_};
      last_users_[next_buffer_] = sent_ + 1;
      next_buffer_ = (next_buffer_ + 1) % buffers;
    }
    const Slot slot(peers_.place(sent_));
    slot.head().taken = taken_;
    slot.post(++sent_, fingerprint);
  }

  std::byte* try_take(std::int64_t bytes, std::uint64_t fingerprint) override {
    const Slot slot(own_.place(taken_));
    const bool has_waited = std::exchange(is_waiting_, !slot.holds(taken_ + 1, fingerprint));
    if (is_waiting_) return nullptr;
    if (sent_ - slot.head().taken < sent_ - taken_by_peer_) taken_by_peer_ = slot.head().taken;
    is_taking_long_ = bytes > most_in_place;
    // Only a receiver that is behind may look ahead, or it would take lines from the sender.
    behind_for_ = has_waited ? 0 : behind_for_ + 1;
    if (behind_for_ >= places_ahead && !is_taking_long_)
      fetch_place<false>(own_.place(taken_ + places_ahead), bytes);
    std::byte* const here = own_.after_head(taken_);
    return fetched(is_taking_long_ ? own_.buffer(*here) : here, bytes);
  }

  void release(bool has_edited) override {
    if (++taken_ % messages_between_counts == 0 || has_edited || is_taking_long_)
      own_.taken().store(taken_, std::memory_order_release);
  }

  [[nodiscard]] bool shows_edits() const override { return true; }
  [[nodiscard]] std::uint32_t posted() const override { return sent_; }

  bool has_released(std::uint32_t count) override {
    const auto is_known = [&] { return sent_ - taken_by_peer_ <= sent_ - count; };
    if (is_known()) return true;
    const std::uint32_t taken = peers_.taken().load(std::memory_order_acquire);
    if (sent_ - taken < sent_ - taken_by_peer_) taken_by_peer_ = taken;
    return is_known();
  }

  void reuse_room_of(std::uint32_t count) override {
    if (const auto* found = std::ranges::find(last_users_, count); found != last_users_.end())
      next_buffer_ = found - last_users_.begin();
  }

 private:
  Inbox own_;
  Inbox peers_;
  std::uint32_t sent_ = 0;
  std::uint32_t taken_ = 0;
  std::uint32_t taken_by_peer_ = 0;                  // at least
  std::array<std::uint32_t, buffers> last_users_{};  // by buffer: `sent_` after its last message
  std::uint8_t next_buffer_ = 0;
  bool is_sending_long_ = false;
  bool is_taking_long_ = false;
  bool is_waiting_ = false;
  std::uint64_t behind_for_ = 0;  // messages that were there at the first look
};

}  // namespace

std::int64_t inbox_bytes(std::int64_t message_bytes) {
  return line_pair + places * place_bytes + buffers * message_bytes;
}

std::unique_ptr<Link> make_shared_link(std::byte* own_inbox, std::byte* peers_inbox,
                                       std::int64_t message_bytes) {
  return std::make_unique<SharedLink>(Inbox(own_inbox, message_bytes),
                                      Inbox(peers_inbox, message_bytes));
}

}  // namespace sennit::comm
