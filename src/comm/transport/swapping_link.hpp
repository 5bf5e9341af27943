// For two ranks that each send one message, and take one, before either sends again. Each writes
// where it last read, so into lines that its cache already holds: an exchange then costs one trip
// between cores, and not two. Its time is all latency, so it is inline, and copies nothing twice.
#pragma once

#include <array>
#include <cstring>

#include "comm/collectives/combine.hpp"
#include "comm/transport/slot.hpp"

namespace sennit::comm {

class SwappingLink {
 public:
  static std::int64_t side_bytes(std::int64_t message_bytes) {
    return most_lines * cache_line_bytes + line_pair + message_bytes;
  }

  /// Each side lies in its owner's shared memory, zeroed at first.
  SwappingLink(std::byte* own_side, std::byte* peers_side) : sides_{own_side, peers_side} {}

  /// Whether a message is cut into lines of `line_contents`, or else lies in one piece.
  static bool is_in_lines(std::int64_t bytes) { return bytes <= most_lines * line_contents; }

  void send(const std::byte* data, std::int64_t bytes, std::uint64_t fingerprint) {
    const std::uint32_t turn = sent_++;
    if (!is_in_lines(bytes)) {
      std::memcpy(body(turn), data, bytes);
      slot(turn).post(sent_, fingerprint);
      return let_stores_land();
    }
    Line* line = lines(turn);
    for (; bytes > line_contents; bytes -= line_contents, data += line_contents, ++line) {
      std::memcpy(line->contents.data(), data, line_contents);
      line->flag.store(fingerprint + sent_, std::memory_order_release);
    }
    copy_short(line->contents.data(), data, bytes);
    line->flag.store(fingerprint + sent_, std::memory_order_release);
    let_stores_land();
  }

  /// Null until the message has come.
  const std::byte* try_take(std::int64_t bytes, std::uint64_t fingerprint) {
    const std::uint32_t number = taken_ + 1;
    const std::byte* contents = lines(number)->contents.data();
    std::uint64_t missing = 0;
    if (is_in_lines(bytes)) {
      const Line* line = lines(number);
      for (std::int64_t at = 0; at == 0 || at < bytes; at += line_contents, ++line)
        missing |= line->flag.load(std::memory_order_acquire) ^ (fingerprint + number);
    } else {
      contents = slot(number).holds(number, fingerprint) ? fetched(body(number), bytes) : nullptr;
    }
    if (missing != 0 || !contents) return nullptr;
    taken_ = number;
    return contents;
  }

 private:
  static constexpr std::int64_t most_lines = 6;

  /// Of under 64 bytes, with no call.
  static void copy_short(std::byte* to, const std::byte* from, std::int64_t bytes) {
#pragma GCC unroll 6
    for (std::int64_t piece = 32; piece > 0; piece /= 2) {
      const std::int64_t at = bytes & -(2 * piece);
      if ((bytes & piece) != 0) std::memcpy(to + at, from + at, piece);
    }
  }

  /// With a flag in each, all the lines of a short message travel at once.
  struct Line {
    std::array<std::byte, line_contents> contents;
    std::atomic<std::uint64_t> flag;
  };

  /// A look that ran ahead of this rank's own message would take the line that the peer is about to
  /// write.
  static void let_stores_land() {
#if defined(__x86_64__)
    asm volatile("lock orq $0, -64(%%rsp); lfence" : : : "memory", "cc");  // quicker than mfence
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
  [[nodiscard]] std::byte* body(std::uint32_t turn) const {
    return sides_[turn % 2] + most_lines * sizeof(Line) + line_pair;
  }

  std::array<std::byte*, 2> sides_;
  std::uint32_t sent_ = 0;
  std::uint32_t taken_ = 0;
};

}  // namespace sennit::comm
