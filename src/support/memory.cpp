#include "support/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "support/rounding.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit {
namespace {

constexpr std::int64_t huge_page_bytes = 2 << 20;
constexpr std::int64_t page_bytes = 4096;

// Arrays that all began on a huge page would fight for the same cache sets, element by element.
std::int64_t next_stagger() {
  static std::atomic<std::int64_t> count{0};
  return count++ % 32 * (page_bytes + 9 * cache_line_bytes);
}

}  // namespace

void exchange_bytes(std::byte* a, std::byte* b, std::int64_t bytes) {
  constexpr std::int64_t bytes_per_task = 256 << 10;
  const auto tasks = static_cast<int>(ceil_div(bytes, bytes_per_task));
  const auto exchange = [&](int task) {
    std::array<std::byte, page_bytes> held;
    const std::int64_t end = std::min(bytes, (task + 1) * bytes_per_task);
    for (std::int64_t at = task * bytes_per_task; at < end; at += page_bytes) {
      const std::int64_t count = std::min(page_bytes, end - at);
      std::memcpy(held.data(), a + at, count);
      std::memcpy(a + at, b + at, count);
      std::memcpy(b + at, held.data(), count);
    }
  };
  ThreadPool::shared().run(tasks, tasks, exchange);
}

Allocation::~Allocation() {
  if (mapped_bytes_ > 0) {
    munmap(block_, mapped_bytes_);
  } else {
    std::free(block_);
  }
}

std::byte* Allocation::allocate(std::int64_t bytes) {
  const std::int64_t size = round_up(bytes + 1, cache_line_bytes);
  if (size < huge_page_bytes / 2) {
    block_ = std::aligned_alloc(cache_line_bytes, size);
    if (block_) std::memset(block_, 0, size);
    return static_cast<std::byte*>(block_);
  }
  const std::int64_t stagger = next_stagger();
  const std::int64_t used = round_up(stagger + size, huge_page_bytes);
  void* block = mmap(nullptr, used + huge_page_bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  block_ = block;
  mapped_bytes_ = used + huge_page_bytes;
  const auto address = reinterpret_cast<std::intptr_t>(block);
  std::byte* aligned =
      static_cast<std::byte*>(block) + (round_up(address, huge_page_bytes) - address);
  madvise(aligned, used, MADV_HUGEPAGE);  // only a hint
  return aligned + stagger;
}

}  // namespace sennit
