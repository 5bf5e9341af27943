#include "grid.hpp"

#include <sys/mman.h>

#include <bit>

#include "races.hpp"

// Saves the registers that a callee must keep, and goes on from the stack `to`.
extern "C" void stand_in_switch(void** from, void* to);
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .hidden stand_in_switch
  .globl stand_in_switch
stand_in_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
#else
#error "the stand-in driver switches fibers only on x86-64"
#endif

namespace stand_in {
namespace {

constexpr std::uint64_t undefined_value = 0xfbfbfbfbfbfbfbfb;
constexpr std::size_t shared_capacity = std::size_t{228} << 10;

struct Spares {
  std::vector<char*> stacks;
  std::size_t stacks_made = 0;
  std::vector<Block*> blocks;
};
Spares& spares() { return lasting<Spares>(); }

void* scheduler_stack_pointer = nullptr;
bool is_giving_way = false;

void suspend() {
  settle_writes();
  stand_in_switch(&this_thread->stack_pointer, scheduler_stack_pointer);
}

template <class Visit>
void for_each_lane(std::uint32_t mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

void order_lanes(Block& block, unsigned first, std::uint32_t members) {
  if (block.known_times.size() < block.threads.size())
    block.known_times.resize(block.threads.size());
  std::array<std::uint32_t, warp_size> known{};
  for_each_lane(members, [&](int lane) {
    if (!std::exchange(block.threads[first + lane].knows_lanes, true)) return;
    for (unsigned k = 0; k < warp_size; ++k) {
      known[k] = std::max(known[k], block.known_times[first + lane][k]);
    }
  });
  const std::uint32_t now = block.tick();
  for_each_lane(block.threads[first + std::countr_zero(members)].mask,
                [&](int lane) { known[lane] = now; });
  for_each_lane(members, [&](int lane) { block.known_times[first + lane] = known; });
}

/// Ends the meeting that `thread` is at, if all its members have come.
void try_to_release_warp(Block& block, const Thread& thread) {
  const unsigned first = thread.index / warp_size * warp_size;
  Block::Warp& warp = block.warps[thread.index / warp_size];
  const std::uint32_t members = thread.mask & warp.alive;
  if ((warp.arrived & members) != members) return;
  Thread* lanes = &block.threads[first];
  std::array<std::uint64_t, warp_size> values;
  bool is_one_meeting = true;
  for_each_lane(members, [&](int lane) {
    is_one_meeting &= lanes[lane].mask == thread.mask &&
                      (lanes[lane].source_lane < 0) == (thread.source_lane < 0);
    values[lane] = lanes[lane].value;
  });
  if (!is_one_meeting) return;
  if (thread.source_lane < 0) order_lanes(block, first, members);
  warp.arrived &= ~members;
  for_each_lane(members, [&](int lane) {
    const int source = lanes[lane].source_lane;
    std::uint64_t& result = lanes[lane].value;
    if (source == matching_lanes) {
      result = 0;
      for_each_lane(members, [&](int other) {
        result |= std::uint64_t{values[other] == values[lane]} << other;
      });
    } else {
      result = source >= 0 && (members >> source & 1) ? values[source] : undefined_value;
    }
    block.runnable.push_back(&lanes[lane]);
  });
}

void try_to_release_barrier(Block& block) {
  if (block.at_barrier.empty() || block.at_barrier.size() < block.alive) return;
  block.barrier_time = block.tick();
  block.runnable.insert(block.runnable.end(), block.at_barrier.begin(), block.at_barrier.end());
  block.at_barrier.clear();
}

void run_thread() {
  const Grid& grid = *this_block->grid;
  grid.launch.kernel->entry->run(grid.parameters.data());
  this_thread->has_exited = true;
  suspend();
}

void give_stack(Thread& thread) {
  constexpr std::size_t most_guarded = 4096;  // each guard takes two of the process's mappings
  Spares& spare = spares();
  if (spare.stacks.empty()) {
    if (!stacks) stacks = reserve_host(most_stacks * stack_bytes, PROT_READ | PROT_WRITE);
    const std::size_t number = spare.stacks_made++;
    if (number == most_stacks) std::abort();
    if (number < most_guarded) mprotect(stacks + number * stack_bytes, page_bytes, PROT_NONE);
    // Staggered, or the tops of all stacks would share one set of the cache.
    spare.stacks.push_back(stacks + (number + 1) * stack_bytes - number % 31 * 64);
  }
  thread.stack = spare.stacks.back();
  spare.stacks.pop_back();
  auto* top = reinterpret_cast<void**>(thread.stack);
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(run_thread);
  thread.stack_pointer = thread.stack - 8 * sizeof(void*);  // below six saved registers
}

void retire(Block& block, Thread& thread) {
  ++progress;
  spares().stacks.push_back(thread.stack);
  if (--block.alive == 0) block.grid->note_trigger(block, block.grid->has_waited);
  Block::Warp& warp = block.warps[thread.index / warp_size];
  warp.alive &= ~(1U << thread.index % warp_size);
  for_each_lane(warp.arrived, [&](int lane) {
    if ((warp.arrived >> lane & 1) == 0) return;
    try_to_release_warp(block, block.threads[thread.index / warp_size * warp_size + lane]);
  });
  try_to_release_barrier(block);
}

Block& spare_block() {
  std::vector<Block*>& blocks = spares().blocks;
  if (blocks.empty()) {
    auto* block = new Block;
    const CUdeviceptr address = reserve_addresses(shared_capacity);
    block->shared = &add_allocation(address, shared_capacity, Kind::BlockShared);
    block->shared->is_open = true;
    mprotect(bytes_at(address), shared_capacity, PROT_READ | PROT_WRITE);
    return *block;
  }
  Block& block = *blocks.back();
  blocks.pop_back();
  return block;
}

}  // namespace

Grid::Grid(Work& running_work) : work(running_work), launch(work.action->launch) {
  ++counts.kernels_run;
  for (const Kernel::Parameter& parameter : launch.kernel->parameters) {
    parameters.push_back(const_cast<char*>(&launch.parameters[parameter.offset]));
  }
  if (work.schedule == Schedule::Random) rotation_ = random_below(launch.grid.count());
  if (!launch.kernel->is_loaded) {
    device_fault(CUDA_ERROR_LAUNCH_FAILED, "G2",
                 launch.kernel->name + " runs after its module was unloaded");
  }
}

void Grid::admit_block() {
  ++progress;
  const std::size_t count = launch.grid.count();
  const bool is_reversed = work.schedule == Schedule::Reversed;
  const std::size_t number = is_reversed ? count - 1 - admitted_ : (admitted_ + rotation_) % count;
  ++admitted_;
  Block& block = spare_block();
  block.grid = this;
  block.index = {static_cast<unsigned>(number % launch.grid.x),
                 static_cast<unsigned>(number / launch.grid.x % launch.grid.y),
                 static_cast<unsigned>(number / launch.grid.x / launch.grid.y)};
  block.shared->bytes = launch.shared_bytes;
  forget_accesses(*block.shared);
  block.alive = launch.block.count();
  block.has_triggered = block.has_acquired = false;
  block.actor = add_actor(work.stamp, launch.kernel->name.c_str());
  block.time = block.barrier_time = block.fence_time = 0;
  block.block_fence_time = block.published_within = 0;
  block.warps = {};
  block.threads.assign(block.alive, Thread{.clock = &work.at_start});
  for (unsigned k = 0; k < block.alive; ++k) {
    block.threads[k].index = k;
    block.warps[k / warp_size].alive |= 1U << k % warp_size;
    block.runnable.push_back(&block.threads[is_reversed ? block.alive - 1 - k : k]);
    if (work.schedule == Schedule::Random) {
      std::swap(block.runnable.back(), block.runnable[random_below(k + 1)]);
    }
  }
  resident_.push_back(&block);
}

/// Says whether the block could go on at once.
bool Grid::run_block(Block& block) {
  const auto wake = [&](std::vector<Thread*>& threads) {
    block.runnable.insert(block.runnable.end(), threads.begin(), threads.end());
    threads.clear();
  };
  wake(block.sleeping);
  if (work.unfinished_primaries == 0) wake(block.awaiting_primaries);
  this_block = &block;
  is_giving_way = false;
  while (!block.runnable.empty() && !is_giving_way) {
    Thread& thread = *block.runnable.front();
    block.runnable.pop_front();
    if (!thread.stack) give_stack(thread);
    this_thread = &thread;
    stand_in_switch(&scheduler_stack_pointer, thread.stack_pointer);
    if (thread.has_exited) retire(block, thread);
  }
  if (block.alive > 0 && block.runnable.empty() && block.sleeping.empty() &&
      block.awaiting_primaries.empty()) {
    device_fault(
        CUDA_ERROR_LAUNCH_FAILED, "T3",
        launch.kernel->name +
            ": threads wait for each other at divergent barriers, or with different masks");
  }
  return block.alive == 0 || !block.runnable.empty();
}

bool Grid::advance() {
  const std::size_t count = launch.grid.count();
  const std::size_t capacity =
      work.schedule == Schedule::OneBlock
          ? 1
          : settings().multiprocessors * std::min<std::size_t>(32, 2048 / launch.block.count());
  const std::size_t wanted =
      work.schedule == Schedule::Random ? std::min<std::size_t>(3, capacity) : 1;
  while (resident_.size() < wanted && admitted_ < count) admit_block();
  bool is_stuck = true;
  for (Block* block : resident_) {
    if (sticky_error != CUDA_SUCCESS) return false;
    is_stuck &= !run_block(*block) && block->awaiting_primaries.empty();
  }
  std::erase_if(resident_, [](Block* block) {
    if (block->alive == 0) spares().blocks.push_back(block);
    return block->alive == 0;
  });
  if (is_stuck && resident_.size() < capacity && admitted_ < count) admit_block();
  if (!resident_.empty() || admitted_ < count) return false;
  if (has_waited) work.at_end.learn(work.after_wait);  // otherwise its end says nothing (P8)
  return true;
}

void Grid::note_trigger(Block& block, bool has_waited_first) {
  if (std::exchange(block.has_triggered, true)) return;
  has_waited_before_trigger_ |= has_waited_first;
  if (++triggered_ < launch.grid.count()) return;
  if (has_waited_before_trigger_) work.at_trigger = work.after_wait;  // P9
  trigger(work);
}

void thread_fault(CUresult code, const char* rule, const std::string& message) {
  const Dimensions& block = this_block->index;
  device_fault(
      code, rule,
      text("%s, block (%u, %u, %u), thread %u: ", this_block->grid->launch.kernel->name.c_str(),
           block.x, block.y, block.z, this_thread->index) +
          message);
  abandon_thread();
}

void abandon_thread() {
  is_giving_way = true;
  stand_in_switch(&this_thread->stack_pointer, scheduler_stack_pointer);
  std::abort();
}

void give_way() {
  is_giving_way = true;
  this_block->runnable.push_back(this_thread);
  suspend();
}

void sleep_thread() {
  this_thread->polls = 0;
  this_thread->has_slept = true;
  this_block->sleeping.push_back(this_thread);
  suspend();
}

void wait_for_primaries() {
  Grid& grid = *this_block->grid;
  if (grid.work.unfinished_primaries > 0) {
    this_block->awaiting_primaries.push_back(this_thread);
    suspend();
  }
  grid.has_waited = this_thread->has_waited = true;
  this_thread->clock = &grid.work.after_wait;
}

void meet_block(const void* site) {
  Block& block = *this_block;
  if (!block.at_barrier.empty() && block.barrier_site != site) {
    thread_fault(CUDA_ERROR_LAUNCH_FAILED, "T3",
                 "divergent barrier: others wait at a different __syncthreads");
  }
  block.barrier_site = site;
  block.at_barrier.push_back(this_thread);
  try_to_release_barrier(block);
  suspend();
}

std::uint64_t meet_warp(std::uint32_t mask, int source_lane, std::uint64_t value) {
  Thread& thread = *this_thread;
  const std::uint32_t bit = 1U << thread.index % warp_size;
  if ((mask & bit) == 0) {
    thread_fault(CUDA_ERROR_LAUNCH_FAILED, "T3", text("the mask %08x leaves out its caller", mask));
  }
  thread.mask = mask;
  thread.source_lane = source_lane;
  thread.value = value;
  this_block->warps[thread.index / warp_size].arrived |= bit;
  try_to_release_warp(*this_block, thread);
  suspend();
  return thread.value;
}

}  // namespace stand_in
