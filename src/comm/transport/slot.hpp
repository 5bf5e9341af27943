// Room for one message in shared memory. Its flag shares a cache line with the contents of a small
// one, which thus costs one miss.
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

inline bool is_beside_flag(std::int64_t bytes) {
  return bytes <= cache_line_bytes - std::int64_t{sizeof(Head)};
}

class Slot {
 public:
  explicit Slot(std::byte* memory) : memory_(memory) {}

  [[nodiscard]] Head& head() const { return *reinterpret_cast<Head*>(memory_); }
  [[nodiscard]] std::byte* contents(std::int64_t bytes) const {
    return memory_ + (is_beside_flag(bytes) ? sizeof(Head) : line_pair);
  }

  void post(std::uint32_t number, std::uint64_t fingerprint) const {
    head().fingerprint = fingerprint;
    head().number.store(number, std::memory_order_release);
  }

  [[nodiscard]] std::byte* try_take(std::uint32_t number, std::int64_t bytes,
                                    std::uint64_t fingerprint) const {
    if (head().number.load(std::memory_order_acquire) != number ||
        head().fingerprint != fingerprint)
      return nullptr;
    for (std::int64_t at = 0;
         !is_beside_flag(bytes) && at < std::min(bytes, most_bytes_fetched_ahead);
         at += cache_line_bytes)
      __builtin_prefetch(contents(bytes) + at);
    return contents(bytes);
  }

 private:
  std::byte* memory_;
};

}  // namespace sennit::comm
