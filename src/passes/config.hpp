#pragma once

#include <algorithm>
#include <cstdint>

#include "passes/knobs.hpp"
#include "support/settings.hpp"

namespace sennit::passes {

/// What a backend tells the shared passes about the processor that runs its kernels.
struct CostModel {
  int threads = 1;  // of the host
  int vector_bits = 128;
  std::int64_t cache_bytes = 8 << 20;
  std::int64_t core_cache_bytes = 512 << 10;
  double cycles_per_thread = 2500;        // a thread is worth waking for this much work
  double least_cycles_inspected = 20000;  // looking for collisions must save this many
  int max_local_bytes = 32 << 10;         // for each lane, on a thread's stack
  int resident_threads = 0;               // it takes so many iterations at once to keep it busy
  /// Each thread runs many iterations as vector code. Otherwise each iteration is a slow thread.
  bool has_vector_code = true;
  bool masks_are_slow = false;    // a masked store takes as long as several plain ones
  bool gathers_are_slow = false;  // even with AVX-512, a load for each lane can be faster
  /// Floating updates of one element may be atomics, and any of several stores to it may be left.
  bool relaxes_collisions = false;
  bool has_programmatic_edges = false;  // a kernel in a batch may start before another ends
  bool has_own_memory = false;          // so a callback is lent copies of its whole views
  bool fixes_addresses = false;         // a rotation under a condition cannot exchange them

  /// How many of `most` threads are worth waking for so much work.
  [[nodiscard]] int threads_for(double cycles, int most) const {
    return static_cast<int>(std::clamp<double>(cycles / cycles_per_thread, 1, most));
  }
};

/// What the passes make their choices from.
struct Defaults : CostModel {
  BackendKind backend = BackendKind::Cpu;  // for backend::of; no shared pass looks at it
  int gpu = -1;                            // likewise: its ordinal, on the CUDA backend
  bool fuse = true;
  bool pipeline = true;
  bool overlap = true;
  bool reorder = true;       // within a loop: its dimensions, and its stores
  bool move_buffers = true;  // `rotate` exchanges addresses, and temporaries share memory

  bool restructures = true;  // a loop that may collide can be inspected, or distributed
  bool check_bounds = true;
  bool replays = true;  // it may run many times on the same memory
  /// The graph stands for the calls of a decorated function. Other ranks may make the same
  /// collectives without a graph, so the ranks do not compare graphs. And nothing runs after a call
  /// on wrapped memory fails, since that call would have thrown at once.
  bool stands_for_calls = false;

  // Where fusion stops paying.
  int max_kernel_instrs = 1000;  // compile time grows faster than code size
  int max_reductions = 8;        // accumulators live in registers
  int max_streams = 16;          // about what prefetchers follow
  int max_copies = 1000;         // of one body; a kernel is compiled for each count that occurs
  int lookback = 48;             // how far a step may move; keeps the passes linear
};

/// Every knob. None of them changes a result.
struct Config : Defaults {
  Knobs knobs;
  std::string origin;  // of those, for `explain`
};

}  // namespace sennit::passes
