// A running kernel. Each CUDA thread is a fiber, which gives way only where it could wait.
#pragma once

#include "memory.hpp"

namespace stand_in {

inline constexpr unsigned warp_size = 32;
inline constexpr std::size_t stack_bytes = std::size_t{256} << 10;
inline constexpr std::size_t most_stacks = std::size_t{1} << 18;
inline char* stacks = nullptr;

struct Thread {
  char* stack = nullptr;  // null until it starts
  void* stack_pointer = nullptr;
  const Clock* clock = nullptr;
  unsigned index = 0;
  bool has_exited = false;
  bool has_waited = false;
  bool has_slept = false;
  bool knows_lanes = false;  // whether its row of `Block::known_times` counts

  // What it brought to a warp's meeting. The value becomes the result.
  std::uint32_t mask = 0;
  int source_lane = 0;  // negative for __syncwarp
  std::uint64_t value = 0;

  CUdeviceptr polled = 0;
  unsigned polls = 0;
};

struct Block {
  struct Warp {
    std::uint32_t alive = 0;
    std::uint32_t arrived = 0;
  };
  Grid* grid = nullptr;
  Dimensions index;
  Allocation* shared = nullptr;
  std::vector<Thread> threads;
  std::array<Warp, 32> warps;
  std::size_t alive = 0;
  bool has_triggered = false;

  std::deque<Thread*> runnable;
  std::vector<Thread*> sleeping;
  std::vector<Thread*> awaiting_primaries;
  std::vector<Thread*> at_barrier;
  const void* barrier_site = nullptr;

  // For the race checker. Time rises at each barrier, fence and strong write.
  std::uint32_t actor = 0;
  std::uint32_t time = 0;
  std::uint32_t barrier_time = 0;
  std::uint32_t fence_time = 0;
  std::uint32_t block_fence_time = 0;
  std::uint32_t published_within = 0;
  bool has_acquired = false;
  /// For each thread and each lane of its warp: the accesses before this time are ordered.
  std::vector<std::array<std::uint32_t, warp_size>> known_times;

  /// Later than every access so far. Once the time has run out, it is later than all to come too.
  std::uint32_t tick() { return time < (1U << 21) - 1 ? ++time : time + 1; }
};

class Grid {
 public:
  explicit Grid(Work& running_work);
  /// Runs some of it, and says whether it has ended.
  bool advance();
  /// The block has triggered or exited, in a thread that may have waited.
  void note_trigger(Block& block, bool has_waited_first);

  Work& work;
  const Launch& launch;
  std::vector<void*> parameters;
  bool has_waited = false;

 private:
  void admit_block();
  bool run_block(Block& block);

  std::vector<Block*> resident_;
  std::size_t admitted_ = 0;
  std::size_t triggered_ = 0;
  std::size_t rotation_ = 0;
  bool has_waited_before_trigger_ = false;
};

inline Block* this_block = nullptr;
inline Thread* this_thread = nullptr;

// The rest is called on a fiber.

/// Reports a broken rule, and abandons the thread.
[[noreturn]] void thread_fault(CUresult code, const char* rule, const std::string& message);
[[noreturn]] void abandon_thread();
/// Lets other blocks and kernels run.
void give_way();
void sleep_thread();
void wait_for_primaries();
void meet_block(const void* site);
/// As a `source_lane`: the mask of the lanes that bring the same value.
inline constexpr int matching_lanes = 32;
/// Returns the value of `source_lane`. With a negative one it orders memory instead.
std::uint64_t meet_warp(std::uint32_t mask, int source_lane, std::uint64_t value);

}  // namespace stand_in
