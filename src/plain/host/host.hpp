// What a program built by sennit-c++ shares with the library: its pending loops, and its heap.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sennit/detail/export.hpp"

namespace sennit::plain {

/// A thread's loops that have not run yet.
class Pending {
 public:
  virtual ~Pending() = default;
  /// The host is about to use bytes from `first` to `last`. Runs the loops if they conflict.
  virtual void touch(std::uintptr_t first, std::uintptr_t last, bool write) noexcept = 0;
  virtual void flush() noexcept = 0;
  /// Whether the loops use this block of the heap. If so, they will free it.
  virtual bool hold(void* block) noexcept = 0;
};

struct Extent {
  std::uintptr_t start = 0;
  std::size_t bytes = 0;

  [[nodiscard]] bool contains(std::uintptr_t address) const { return address - start < bytes; }
};

/// Guards read its first four words.
struct ThreadState {
  Pending* pending = nullptr;  // null if there is nothing
  std::uintptr_t top = 0;      // no pending loop uses an address from here on,
  Extent gap;                  // nor one in here
  bool holds_much = false;     // freed memory, so the loops must run before more is allocated
  bool is_in_library = false;  // so what it allocates is not the program's
};

// These are null in a process without libsennit_host.

SENNIT_API __attribute__((weak)) ThreadState* sennit_thread_state();
/// The live block of the heap that holds `address`, or an empty one if that is not known.
/// `hint` remembers where it was found; start it at null.
SENNIT_API __attribute__((weak)) Extent sennit_find_block(std::uintptr_t address,
                                                          const void** hint);
/// Until it is unpinned, `free` on any thread only notes that the block was freed. Unpinning says
/// whether it was. Both take the `hint` that found the block.
SENNIT_API __attribute__((weak)) void sennit_pin_block(const void* hint);
SENNIT_API __attribute__((weak)) bool sennit_unpin_block(const void* hint);

}  // namespace sennit::plain
