// A message is a packet: its flag shares a cache line with its first bytes, so a small one costs
// one miss. It also says how many its sender has taken, so ranks that both send never ask.
#include <atomic>

#include "comm/link.hpp"

namespace sennit::comm {
namespace {

/// With two, each of two ranks could hold one of the other's while it needs room for its answer.
constexpr std::uint32_t slots = 4;
constexpr std::int64_t line_pair = 128;
constexpr std::int64_t most_bytes_beside_flag = 1000;

struct Head {
  std::atomic<std::uint32_t> number;  // from 1
  std::uint32_t taken;
  std::uint64_t fingerprint;
};

class Inbox {
 public:
  Inbox(std::byte* memory, std::int64_t message_bytes)
      : memory_(memory), slot_bytes_(line_pair + message_bytes) {}

  [[nodiscard]] std::atomic<std::uint32_t>& taken() const {
    return *reinterpret_cast<std::atomic<std::uint32_t>*>(memory_);
  }
  [[nodiscard]] Head& head(std::uint32_t message) const {
    return *reinterpret_cast<Head*>(memory_ + line_pair + message % slots * slot_bytes_);
  }
  [[nodiscard]] std::byte* contents(std::uint32_t message, std::int64_t bytes) const {
    return reinterpret_cast<std::byte*>(&head(message)) +
           (bytes <= most_bytes_beside_flag ? sizeof(Head) : line_pair);
  }

 private:
  std::byte* memory_;
  std::int64_t slot_bytes_;
};

class SharedLink final : public Link {
 public:
  SharedLink(Inbox own, Inbox peers) : own_(own), peers_(peers) {}

  std::byte* try_reserve(std::int64_t bytes) override {
    if (sent_ - taken_by_peer_ >= slots)
      taken_by_peer_ = peers_.taken().load(std::memory_order_acquire);
    return sent_ - taken_by_peer_ < slots ? peers_.contents(sent_, bytes) : nullptr;
  }

  void post(std::uint64_t fingerprint) override {
    Head& head = peers_.head(sent_);
    head.taken = taken_;
    head.fingerprint = fingerprint;
    head.number.store(++sent_, std::memory_order_release);
  }

  const std::byte* try_take(std::int64_t bytes, std::uint64_t fingerprint) override {
    const Head& head = own_.head(taken_);
    if (head.number.load(std::memory_order_acquire) != taken_ + 1 ||
        head.fingerprint != fingerprint)
      return nullptr;
    if (sent_ - head.taken < sent_ - taken_by_peer_) taken_by_peer_ = head.taken;
    return own_.contents(taken_, bytes);
  }

  void release() override { own_.taken().store(++taken_, std::memory_order_release); }

 private:
  Inbox own_;
  Inbox peers_;
  std::uint32_t sent_ = 0;
  std::uint32_t taken_ = 0;
  std::uint32_t taken_by_peer_ = 0;  // at least
};

}  // namespace

std::int64_t inbox_bytes(std::int64_t message_bytes) {
  return line_pair + slots * (line_pair + message_bytes);
}

std::unique_ptr<Link> make_shared_link(std::byte* own_inbox, std::byte* peers_inbox,
                                       std::int64_t message_bytes) {
  return std::make_unique<SharedLink>(Inbox(own_inbox, message_bytes),
                                      Inbox(peers_inbox, message_bytes));
}

}  // namespace sennit::comm
