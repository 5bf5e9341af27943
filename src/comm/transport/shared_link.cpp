// Each message says how many its sender has taken, so ranks that both send never ask.
#include "comm/transport/link.hpp"
#include "comm/transport/slot.hpp"

namespace sennit::comm {
namespace {

/// With two, each of two ranks could hold one of the other's while it needs room for its answer.
constexpr std::uint32_t slots = 4;

class Inbox {
 public:
  Inbox(std::byte* memory, std::int64_t message_bytes)
      : memory_(memory), slot_bytes_(line_pair + message_bytes) {}

  [[nodiscard]] std::atomic<std::uint32_t>& taken() const {
    return *reinterpret_cast<std::atomic<std::uint32_t>*>(memory_);
  }
  [[nodiscard]] Slot slot(std::uint32_t message) const {
    return Slot(memory_ + line_pair + message % slots * slot_bytes_);
  }

 private:
  std::byte* memory_;
  std::int64_t slot_bytes_;
};

class SharedLink final : public Link {
 public:
  SharedLink(Inbox own, Inbox peers) : own_(own), peers_(peers) {}

  std::byte* try_reserve(std::int64_t bytes) override {
    return has_released(sent_ - slots + 1) ? peers_.slot(sent_).contents(bytes) : nullptr;
  }

  void post(std::uint64_t fingerprint) override {
    const Slot slot = peers_.slot(sent_);
    slot.head().taken = taken_;
    slot.post(++sent_, fingerprint);
  }

  std::byte* try_take(std::int64_t bytes, std::uint64_t fingerprint) override {
    const Slot slot = own_.slot(taken_);
    std::byte* const contents = slot.try_take(taken_ + 1, bytes, fingerprint);
    if (contents && sent_ - slot.head().taken < sent_ - taken_by_peer_)
      taken_by_peer_ = slot.head().taken;
    return contents;
  }

  void release() override { own_.taken().store(++taken_, std::memory_order_release); }

  [[nodiscard]] bool shows_edits() const override { return true; }
  [[nodiscard]] std::uint32_t posted() const override { return sent_; }

  bool has_released(std::uint32_t count) override {
    if (sent_ - taken_by_peer_ > sent_ - count)
      taken_by_peer_ = peers_.taken().load(std::memory_order_acquire);
    return sent_ - taken_by_peer_ <= sent_ - count;
  }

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
