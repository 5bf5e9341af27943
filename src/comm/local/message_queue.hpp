// Messages from one process to another, in order. A sender never waits, and need not stay: what
// does not fit a ring in shared memory is written to a sparse part of the same file.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "comm/transport/slot.hpp"

namespace sennit::comm {

class MessageQueue {
 public:
  struct Header {
    int channel;
    int tag;
    std::int64_t bytes;
  };

  /// A part of a file, which takes no memory until it is written.
  struct Overflow {
    int file;
    std::int64_t offset;
    std::int64_t bytes;
  };

  static std::int64_t memory_for(std::int64_t ring_bytes) {
    return std::int64_t{sizeof(Positions)} + ring_bytes;
  }

  /// `memory` is zeroed at first.
  MessageQueue(std::byte* memory, std::int64_t ring_bytes, Overflow overflow)
      : at_(*reinterpret_cast<Positions*>(memory)),
        ring_(memory + sizeof(Positions)),
        ring_bytes_(ring_bytes),
        overflow_(overflow) {}

  // For the sender.
  void push(const Header& header, const void* data);
  /// The bytes that have overflowed, and are still to be taken.
  [[nodiscard]] std::int64_t backlog() const;

  /// What the receiver has said that it is ready for.
  [[nodiscard]] std::int64_t bytes_expected() const { return at_.expected; }

  // For the receiver. `pop` follows a `peek` that has found a message; a null `to` drops it.
  std::optional<Header> peek();
  void pop(void* to);
  void expect_more(std::int64_t bytes) { at_.expected += bytes; }

 private:
  /// Each counts bytes since the start.
  struct Positions {
    alignas(line_pair) std::atomic<std::int64_t> written;
    std::atomic<std::int64_t> overflow_written;
    std::atomic<std::int64_t> overflow_start;  // of what is now first in the overflow
    alignas(line_pair) std::atomic<std::int64_t> read;
    std::atomic<std::int64_t> overflow_read;
    std::atomic<std::int64_t> expected;  // which falls too
  };

  void copy_in(std::int64_t position, const void* from, std::int64_t bytes) const;
  void copy_out(std::int64_t position, void* to, std::int64_t bytes) const;
  [[nodiscard]] std::int64_t offset_of(std::int64_t overflow_position) const;

  Positions& at_;
  std::byte* ring_;
  std::int64_t ring_bytes_;
  Overflow overflow_;
  Header next_{};
  bool has_next_overflowed_ = false;
};

}  // namespace sennit::comm
