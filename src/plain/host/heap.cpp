// Stands before the C library's allocator, to know how far each array reaches, and to keep an array
// that is freed while loops on it are pending. The table may lose a block, which is then unknown.
#include <dlfcn.h>
#include <malloc.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>

#include "plain/host/host.hpp"

// NOLINTBEGIN(misc-use-internal-linkage): the pass adds their users
extern "C" {
SENNIT_API constinit thread_local sennit::plain::ThreadState sennit_thread;

SENNIT_API void sennit_touch(std::uintptr_t first, std::uintptr_t last, int write) {
  if (sennit_thread.pending) sennit_thread.pending->touch(first, last, write != 0);
}

SENNIT_API void sennit_flush() {
  if (sennit_thread.pending) sennit_thread.pending->flush();
}
}
// NOLINTEND(misc-use-internal-linkage)

namespace sennit::plain {
namespace {

struct Entry {
  std::atomic<std::uintptr_t> start;
  std::atomic<std::size_t> bytes;  // with these two flags
};
constexpr std::size_t pinned = std::size_t{1} << 63;
constexpr std::size_t freed = pinned >> 1;
using Bucket = std::array<Entry, 4>;

/// Level k holds the blocks that have up to four of its granules, by the granule they start in.
constexpr int levels = 19;
constexpr std::size_t least_granule = 32;
constexpr int bucket_bits = 13;
alignas(64) std::array<std::array<Bucket, 1 << bucket_bits>, levels> table;
std::atomic<int> levels_in_use{0};
bool is_tracking = false;

/// A program may make millions of small objects, which are level 0. So we stop tracking those after
/// a while, unless a loop has asked for one. While that is off, level 0 is stale.
enum class Small : std::uint8_t { OnTrial, Off, Clearing, On };
constexpr std::size_t small_bytes = 4 * least_granule;
std::atomic<Small> small{Small::OnTrial};
std::atomic<int> trials_left{1 << 16};

bool tracks_small() {
  const Small state = small.load(std::memory_order_acquire);
  return state == Small::OnTrial || state == Small::On;
}

bool tracks(std::size_t bytes) { return bytes >= small_bytes || tracks_small(); }

void count_small_block() {
  Small state = small.load(std::memory_order_relaxed);
  if (state == Small::OnTrial && --trials_left < 0)
    small.compare_exchange_strong(state, Small::Off);
}

/// Set for each address where a block above level 0 has ever begun. It spares `free` the table.
std::atomic<bool>& may_be_large(const void* block) {
  static constinit std::array<std::atomic<bool>, 1 << 13> marks{};
  return marks[reinterpret_cast<std::uintptr_t>(block) / 16 % marks.size()];
}

constexpr int shift_of(int level) { return std::countr_zero(least_granule) + 2 * level; }

int level_of(std::size_t bytes) {
  return std::min(static_cast<int>(std::bit_width(bytes / least_granule | 1) - 1) / 2, levels - 1);
}

/// Neighbours in the heap are neighbours in the table, which keeps it in the cache.
Bucket& bucket_of(int level, std::uintptr_t granule) {
  return table[level][(granule + (granule >> bucket_bits) * 1021) % (1 << bucket_bits)];
}

/// Another thread may be changing an entry, but not the one that holds a live address.
Extent read_if_holds(const Entry& entry, std::uintptr_t address) {
  const Extent block{entry.start.load(std::memory_order_acquire),
                     entry.bytes.load(std::memory_order_acquire) & ~(pinned | freed)};
  const bool holds = block.start != 0 && block.contains(address) &&
                     entry.start.load(std::memory_order_acquire) == block.start;
  return holds ? block : Extent();
}

void keep_small_blocks() {
  Small state = Small::OnTrial;
  if (small.compare_exchange_strong(state, Small::On) || state != Small::Off ||
      !small.compare_exchange_strong(state, Small::Clearing))
    return;
  for (Bucket& bucket : table[0]) {
    for (Entry& entry : bucket) {
      entry.bytes.store(0, std::memory_order_relaxed);
      entry.start.store(0, std::memory_order_relaxed);
    }
  }
  small = Small::On;
}

Extent find(std::uintptr_t address, const void** hint) {
  if (!is_tracking) return {};
  if (*hint) {  // it is not stale: finding a small block keeps those tracked
    const Extent block = read_if_holds(*static_cast<const Entry*>(*hint), address);
    if (block.bytes > 0) return block;
  }
  const int used = levels_in_use.load(std::memory_order_relaxed);
  for (std::uintptr_t back = 0; back <= 4; ++back) {
    for (int level = used - 1; level >= (tracks_small() ? 0 : 1); --level) {
      for (const Entry& entry : bucket_of(level, (address >> shift_of(level)) - back)) {
        const Extent block = read_if_holds(entry, address);
        if (block.bytes == 0) continue;
        *hint = &entry;
        return block;
      }
    }
  }
  return {};
}

[[gnu::noinline]] void* note(void* block, std::size_t bytes) {
  if (!block || !is_tracking || sennit_thread.is_in_library) return block;
  const auto start = reinterpret_cast<std::uintptr_t>(block);
  const int level = level_of(malloc_usable_size(block));
  if (level == 0) count_small_block();
  if (level > 0 && !may_be_large(block)) may_be_large(block) = true;
  if (level > 0 && sennit_thread.holds_much) sennit_flush();
  for (int seen = levels_in_use.load(std::memory_order_relaxed); seen <= level;)
    levels_in_use.compare_exchange_weak(seen, level + 1);
  for (Entry& entry : bucket_of(level, start >> shift_of(level))) {
    std::uintptr_t empty = 0;
    if (entry.start.load(std::memory_order_relaxed) == 0 &&
        entry.start.compare_exchange_strong(empty, start)) {
      entry.bytes.store(bytes, std::memory_order_release);
      break;
    }
  }
  return block;
}

/// False if the block is pinned, and so must stay.
bool forget(void* block) {
  if (!is_tracking) return true;  // the next allocator may not be ready to give a size
  const auto start = reinterpret_cast<std::uintptr_t>(block);
  const std::size_t usable = malloc_usable_size(block);
  if (usable < small_bytes && !tracks_small()) return true;
  const int level = level_of(usable);
  for (Entry& entry : bucket_of(level, start >> shift_of(level))) {
    if (entry.start.load(std::memory_order_relaxed) != start) continue;
    if ((entry.bytes & pinned) != 0 && (entry.bytes.fetch_or(freed) & pinned) != 0) return false;
    entry.bytes.store(0, std::memory_order_relaxed);
    entry.start.store(0, std::memory_order_release);
  }
  return true;
}

/// The next library's function of that name.
template <class Function>
class Next;

template <class Result, class... Args>
class Next<Result(Args...)> {
 public:
  constexpr explicit Next(const char* name) noexcept : name_(name) {}

  Result operator()(Args... args) {
    auto* const known = known_.load(std::memory_order_relaxed);
    return known ? known(args...) : find_and_call(args...);
  }

 private:
  [[gnu::noinline]] Result find_and_call(Args... args) {
    static constinit thread_local bool is_finding = false;  // dlsym may allocate
    if (is_finding) return Result();
    is_finding = true;
    known_ = reinterpret_cast<Result (*)(Args...)>(dlsym(RTLD_NEXT, name_));
    is_finding = false;
    return known_.load()(args...);
  }

  const char* name_;
  std::atomic<Result (*)(Args...)> known_{nullptr};
};

constinit Next<void*(std::size_t)> next_malloc("malloc");
constinit Next<void*(std::size_t, std::size_t)> next_calloc("calloc");
constinit Next<void*(std::size_t, std::size_t)> next_aligned_alloc("aligned_alloc");
constinit Next<void*(std::size_t, std::size_t)> next_memalign("memalign");
constinit Next<int(void**, std::size_t, std::size_t)> next_posix_memalign("posix_memalign");
constinit Next<void*(void*, std::size_t)> next_realloc("realloc");
constinit Next<void(void*)> next_free("free");

void* noted(void* block, std::size_t bytes) { return tracks(bytes) ? note(block, bytes) : block; }

/// Tracking is safe only if all the process's calls come here. They do not if we were loaded late.
[[gnu::constructor]] void start_tracking() {
  void* const process = dlopen(nullptr, RTLD_LAZY);
  const auto allocate = reinterpret_cast<void* (*)(std::size_t)>(dlsym(process, "malloc"));
  const auto release = reinterpret_cast<void (*)(void*)>(dlsym(process, "free"));
  is_tracking = true;
  void* const block = allocate(small_bytes);
  const auto is_known = [address = reinterpret_cast<std::uintptr_t>(block)] {
    const void* hint = nullptr;
    return find(address, &hint).bytes > 0;
  };
  const bool was_noted = is_known();
  release(block);
  is_tracking = was_noted && !is_known();
}

}  // namespace

ThreadState* sennit_thread_state() { return &sennit_thread; }

void sennit_pin_block(const void* hint) {
  auto& bytes = static_cast<Entry*>(const_cast<void*>(hint))->bytes;
  bytes.store(bytes.load(std::memory_order_relaxed) | pinned, std::memory_order_relaxed);
}

bool sennit_unpin_block(const void* hint) {
  return (static_cast<Entry*>(const_cast<void*>(hint))->bytes.fetch_and(~pinned) & freed) != 0;
}

Extent sennit_find_block(std::uintptr_t address, const void** hint) {
  Extent block = find(address, hint);
  const bool is_large = block.bytes > 0 && *hint >= table[1].data();
  if (is_large || small == Small::On) return block;
  keep_small_blocks();
  *hint = nullptr;
  return find(address, hint);
}

}  // namespace sennit::plain

using namespace sennit::plain;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

SENNIT_API void* malloc(std::size_t bytes) noexcept {
  return tracks(bytes) ? note(next_malloc(bytes), bytes) : next_malloc(bytes);
}

SENNIT_API void* calloc(std::size_t count, std::size_t each) noexcept {
  return noted(next_calloc(count, each), count * each);
}

SENNIT_API void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return noted(next_aligned_alloc(alignment, bytes), bytes);
}

SENNIT_API void* memalign(std::size_t alignment, std::size_t bytes) noexcept {
  return noted(next_memalign(alignment, bytes), bytes);
}

SENNIT_API int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  const int status = next_posix_memalign(block, alignment, bytes);
  if (status == 0) noted(*block, bytes);
  return status;
}

SENNIT_API void* realloc(void* block, std::size_t bytes) noexcept {
  if (block) {
    const auto start = reinterpret_cast<std::uintptr_t>(block);
    sennit_touch(start, start, 1);
    forget(block);
  }
  return noted(next_realloc(block, bytes), bytes);
}

SENNIT_API void free(void* block) noexcept {
  if (!block || (sennit_thread.pending && sennit_thread.pending->hold(block))) return;
  if ((!tracks_small() && !may_be_large(block)) || forget(block)) next_free(block);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
