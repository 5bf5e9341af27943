// For two ranks that each send one message, and take one, before either sends again. Each writes
// where it last read, so into lines that its cache already holds: an exchange then costs one trip
// between cores, and not two. Its time is all latency, so it is inline, and copies nothing twice.
#pragma once

#include <array>
#include <cstring>

#include "comm/slot.hpp"

namespace sennit::comm {

class SwappingLink {
 public:
  static std::int64_t side_bytes(std::int64_t message_bytes) {
    return most_lines * cache_line_bytes + line_pair + message_bytes;
  }

  /// Each side lies in its owner's shared memory, zeroed at first.
  SwappingLink(std::byte* own_side, std::byte* peers_side) : sides_{own_side, peers_side} {}

  void send(const std::byte* data, std::int64_t bytes, std::uint64_t fingerprint) {
    if (bytes > most_lines * line_contents) {
      std::memcpy(slot(sent_).contents(bytes), data, bytes);
      slot(sent_).post(sent_ + 1, fingerprint);
    } else {
      Line* line = lines(sent_);
      for (; bytes > line_contents; bytes -= line_contents, data += line_contents, ++line) {
        std::memcpy(line->contents.data(), data, line_contents);
        line->flag.store(fingerprint + sent_ + 1, std::memory_order_release);
      }
      if (bytes > 0) std::memcpy(line->contents.data(), data, bytes);
      line->flag.store(fingerprint + sent_ + 1, std::memory_order_release);
    }
    ++sent_;
    let_stores_land();
  }

  /// If the message has come, calls `use(offset, contents, bytes)` for each part of it. Parts begin
  /// at multiples of 8.
  template <class Use>
  bool try_take(std::int64_t bytes, std::uint64_t fingerprint, const Use& use) {
    const std::uint32_t number = taken_ + 1;
    if (bytes > most_lines * line_contents) {
      const std::byte* contents = slot(number).try_take(number, bytes, fingerprint);
      if (!contents) return false;
      use(0, contents, bytes);
    } else {
      std::uint64_t missing = 0;
      const Line* line = lines(number);
      for (std::int64_t at = 0; at == 0 || at < bytes; at += line_contents, ++line)
        missing |= line->flag.load(std::memory_order_acquire) ^ (fingerprint + number);
      if (missing != 0) return false;
      line = lines(number);
      for (std::int64_t at = 0; at < bytes; at += line_contents, ++line)
        use(at, line->contents.data(), std::min(line_contents, bytes - at));
    }
    taken_ = number;
    return true;
  }

 private:
  static constexpr std::int64_t line_contents = cache_line_bytes - 8;
  static constexpr std::int64_t most_lines = 6;

  /// With a flag in each, all the lines of a short message travel at once.
  struct Line {
    std::array<std::byte, line_contents> contents;
    std::atomic<std::uint64_t> flag;
  };

  /// A look that ran ahead of this rank's own message would take the line that the peer is about to
  /// write.
  static void let_stores_land() {
#if defined(__x86_64__)
    asm volatile("mfence" : : : "memory");
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
  }

  [[nodiscard]] Line* lines(std::uint32_t turn) const {
    return reinterpret_cast<Line*>(sides_[turn % 2]);
  }
  [[nodiscard]] Slot slot(std::uint32_t turn) const {
    return Slot(sides_[turn % 2] + most_lines * sizeof(Line));
  }

  std::array<std::byte*, 2> sides_;
  std::uint32_t sent_ = 0;
  std::uint32_t taken_ = 0;
};

}  // namespace sennit::comm
