#pragma once

#include <cstdint>

#include "passes/knobs.hpp"

namespace sennit::passes {

/// All zero for the CPU.
struct Gpu {
  int architecture = 0;  // 90 for sm_90
  int multiprocessors = 0;

  explicit operator bool() const { return architecture > 0; }
  [[nodiscard]] int resident_threads() const { return 2048 * multiprocessors; }
  [[nodiscard]] bool has_programmatic_edges() const { return architecture >= 90; }
};

/// What the passes make their choices from.
struct Defaults {
  bool fuse = true;
  bool pipeline = true;
  bool overlap = true;
  bool reorder = true;       // within a loop: its dimensions, and its stores
  bool move_buffers = true;  // `rotate` exchanges addresses, and temporaries share memory

  bool restructures = true;  // a loop that may collide can be inspected, or distributed
  bool check_bounds = true;
  bool replays = true;  // it may run many times on the same memory
  /// It is a decorated function's. Other ranks may make its collectives in any way, so they compare
  /// no graphs. And a call on wrapped memory that fails is the last, as it would have thrown at
  /// once.
  bool stands_for_calls = false;

  // The machine.
  Gpu gpu;
  int threads = 1;
  int vector_bits = 128;
  std::int64_t cache_bytes = 8 << 20;
  std::int64_t core_cache_bytes = 512 << 10;

  // Where fusion stops paying.
  int max_kernel_instrs = 1000;    // compile time grows faster than code size
  int max_reductions = 8;          // accumulators live in registers
  int max_streams = 16;            // about what prefetchers follow
  int max_local_bytes = 32 << 10;  // for each lane, on a thread's stack
  int max_copies = 1000;           // of one body; a kernel is compiled for each count that occurs
  int lookback = 48;               // how far a step may move; keeps the passes linear

  /// A thread is worth waking for this much work.
  double cycles_per_thread = 2500;
};

/// Every knob. None of them changes a result.
struct Config : Defaults {
  Knobs knobs;
  std::string origin;  // of those, for `explain`
};

}  // namespace sennit::passes
