// What announces a message in shared memory.
#pragma once

#include <algorithm>
#include <atomic>

#include "support/memory.hpp"

namespace sennit::comm {

inline constexpr std::int64_t line_pair = 128;
inline constexpr std::int64_t most_bytes_fetched_ahead = 1024;

struct Head {
  std::atomic<std::uint32_t> number;  // from 1
  std::uint32_t taken;
  std::uint64_t fingerprint;
};

/// Starts all the misses of a short message at once.
inline std::byte* fetched(std::byte* contents, std::int64_t bytes) {
  for (std::int64_t at = 0; at < std::min(bytes, most_bytes_fetched_ahead); at += cache_line_bytes)
    __builtin_prefetch(contents + at);
  return contents;
}

class Slot {
 public:
  explicit Slot(std::byte* memory) : memory_(memory) {}

  [[nodiscard]] Head& head() const { return *reinterpret_cast<Head*>(memory_); }

  void post(std::uint32_t number, std::uint64_t fingerprint) const {
    head().fingerprint = fingerprint;
    head().number.store(number, std::memory_order_release);
  }

  [[nodiscard]] bool holds(std::uint32_t number, std::uint64_t fingerprint) const {
    return head().number.load(std::memory_order_acquire) == number &&
           head().fingerprint == fingerprint;
  }

 private:
  std::byte* memory_;
};

}  // namespace sennit::comm
