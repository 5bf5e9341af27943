#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace sennit {

inline constexpr std::int64_t cache_line_bytes = 64;

/// The two runs do not overlap.
void exchange_bytes(std::byte* a, std::byte* b, std::int64_t bytes);

/// Zeroed memory on a cache line. Large blocks ask for huge pages and are left untouched, so that
/// each page lands near the thread that first writes it.
class Allocation {
 public:
  Allocation() = default;
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  /// Call once. Returns null if the system refuses.
  std::byte* allocate(std::int64_t bytes);
  void swap(Allocation& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(mapped_bytes_, other.mapped_bytes_);
  }

 private:
  void* block_ = nullptr;
  std::size_t mapped_bytes_ = 0;  // 0 for a block on the heap
};

}  // namespace sennit
