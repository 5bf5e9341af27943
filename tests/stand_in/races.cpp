#include "races.hpp"

#include <sys/mman.h>

#include <bit>
#include <cstring>

#include "grid.hpp"

namespace stand_in {
namespace {

/// A strong write publishes to other blocks the block's earlier reads, and the writes that were
/// fenced. Any block that has made a strong read is taken to have seen it.
struct Actor {
  Stamp stamp;
  const char* name;
  std::uint32_t writes_published;
  std::uint32_t reads_published;
};
Actor* actors = nullptr;
std::uint32_t actor_count = 1;
bool checks_races = true;

struct DoubtfulWrite {
  CUdeviceptr address;
  std::size_t bytes;
  std::uint64_t before;
  Access earlier;
};
std::array<DoubtfulWrite, 64> doubtful_writes;
std::size_t doubtful_count = 0;

enum class Use : std::uint8_t { Read, Write, StrongRead, StrongWrite };
constexpr bool writes(Use use) { return use == Use::Write || use == Use::StrongWrite; }
constexpr bool is_strong(Use use) { return use >= Use::StrongRead; }

std::string describe(CUdeviceptr address) {
  const Allocation* allocation = allocation_at(address);
  if (!allocation) allocation = allocation_at(address - page_bytes);
  if (!allocation) return text("%#llx, which is in no live allocation", address);
  return text("byte %llu of %zu %sbytes at %#llx", address - allocation->address, allocation->bytes,
              allocation->kind == Kind::BlockShared ? "shared " : "", allocation->address);
}

__attribute__((noinline)) void split_cells(Page& page, int shift) {
  const std::size_t count = page_bytes >> shift;
  Cell* cells = new Cell[count];
  for (std::size_t k = 0; k < count; ++k) {
    cells[k] = page.cells ? page.cells[k >> (page.shift - shift)] : Cell{};
  }
  delete[] page.cells;
  page = {page.allocation, cells, shift};
}

/// The cells of bytes that lie in one page.
inline std::pair<Cell*, Cell*> cells_of(Page& page, CUdeviceptr address, std::size_t bytes) {
  const std::size_t offset = address % page_bytes;
  const int shift = std::countr_zero(offset | bytes);
  if (shift < page.shift || !page.cells) split_cells(page, std::min(shift, page.shift));
  return {page.cells + (offset >> page.shift), page.cells + ((offset + bytes) >> page.shift)};
}

template <class Visit>
void for_each_page(CUdeviceptr address, std::size_t bytes, const Visit& visit) {
  for (const CUdeviceptr end = address + bytes; address < end;) {
    const std::size_t part =
        std::min<std::size_t>(end - address, page_bytes - address % page_bytes);
    visit(address, part);
    address += part;
  }
}

bool is_ordered_within_grid(Access earlier, bool was_write) {
  const Block& block = *this_block;
  const Actor& actor = actors[earlier.actor];
  if (earlier.actor != block.actor) {
    return block.has_acquired && actor.stamp == actors[block.actor].stamp &&
           earlier.time < (was_write ? actor.writes_published : actor.reads_published);
  }
  const Thread& thread = *this_thread;
  if (earlier.time < block.barrier_time) return true;
  if (thread.knows_lanes && earlier.thread / warp_size == thread.index / warp_size &&
      earlier.time < block.known_times[thread.index][earlier.thread % warp_size]) {
    return true;
  }
  return block.has_acquired &&
         earlier.time < (was_write ? block.published_within : actor.reads_published);
}

inline bool is_ordered(Access earlier, Access mine, bool was_write) {
  if (earlier.actor == 0) return true;
  if (earlier.actor == mine.actor ? earlier.thread == mine.thread
                                  : this_thread->clock->knows(actors[earlier.actor].stamp)) {
    return true;
  }
  return is_ordered_within_grid(earlier, was_write);
}

[[noreturn]] void report_race(CUdeviceptr address, bool is_write, Access earlier, bool was_write) {
  const Actor& actor = actors[earlier.actor];
  const Work& work = this_block->grid->work;
  std::string other =
      actor.name + std::string(", and no edge, event or wait orders them (P8, P10)");
  if (actor.stamp == work.stamp) {
    other = text("thread %u of %s block", earlier.thread,
                 earlier.actor == this_block->actor ? "this" : "another");
  } else if (work.after_wait.knows(actor.stamp)) {
    other = actor.name + std::string(", since this thread has not waited (P7)");
  }
  thread_fault(CUDA_ERROR_LAUNCH_FAILED, "T5",
               text("race: a %s of %s conflicts with a %s by %s", is_write ? "write" : "read",
                    describe(address).c_str(), was_write ? "write" : "read", other.c_str()));
}

__attribute__((noinline)) void doubt_write(CUdeviceptr address, std::size_t bytes, Access earlier) {
  if (actors[earlier.actor].stamp != this_block->grid->work.stamp) {
    report_race(address, true, earlier, true);
  }
  if (doubtful_count == doubtful_writes.size()) return;
  DoubtfulWrite& write = doubtful_writes[doubtful_count++];
  write = {address, std::min(bytes, sizeof write.before), 0, earlier};
  std::memcpy(&write.before, bytes_at(address), write.bytes);
}

[[noreturn]] void report_unset(CUdeviceptr address) {
  thread_fault(CUDA_ERROR_LAUNCH_FAILED, "T5", "unset read of " + describe(address));
}

/// The word round a narrow atomic holds other elements, which may be unset or in use.
void check_word(const Page& page, CUdeviceptr address, Access mine) {
  const Cell* first = page.cells + (address % page_bytes >> page.shift);
  const Cell* last = page.cells + ((address + 3) % page_bytes >> page.shift);
  const Cell* racing = nullptr;
  for (const Cell* cell = first; cell <= last; ++cell) {
    if (cell->write.actor == 0) continue;
    if (!checks_races || cell->write.is_strong || is_ordered(cell->write, mine, true)) return;
    racing = cell;
  }
  if (racing) report_race(address, false, racing->write, true);
  if (page.allocation->kind < Kind::Exported) report_unset(address);
}

template <Use use>
inline void track(Page& page, CUdeviceptr address, std::size_t bytes, bool may_be_padding) {
  const Access mine{this_block->actor, this_thread->index, is_strong(use), this_block->time};
  const auto conflicts = [&](Access earlier, bool was_write) {
    return !(is_strong(use) && earlier.is_strong) && !is_ordered(earlier, mine, was_write) &&
           checks_races;
  };
  const auto [first, end] = cells_of(page, address, bytes);
  if (use == Use::StrongRead && bytes == 4) return check_word(page, address, mine);
  for (Cell* cell = first; cell != end; ++cell) {
    const CUdeviceptr at = address + ((cell - first) << page.shift);
    if constexpr (writes(use)) {
      if (conflicts(cell->write, true)) doubt_write(at, std::size_t{1} << page.shift, cell->write);
      for (const Access read : cell->reads) {
        if (conflicts(read, false)) report_race(at, true, read, false);
      }
      cell->write = mine;
      if (!is_strong(use)) cell->reads = {};
    } else {
      // The later bytes of a struct may be padding.
      const bool must_be_set =
          page.allocation->kind < Kind::Exported && (cell == first || !may_be_padding);
      if (cell->write.actor == 0 && must_be_set) {
        report_unset(at);
      }
      if (conflicts(cell->write, true)) report_race(at, false, cell->write, true);
      cell->reads[is_ordered(cell->reads[0], mine, false) ? 0 : 1] = mine;
    }
  }
}

__attribute__((noinline)) void check_outside_arena(CUdeviceptr address) {
  const char* const* image = this_block->grid->launch.kernel->image;
  if (address >= address_of(image[0]) && address < address_of(image[1])) return;
  thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "T5", text("%#llx is not a device address", address));
}

__attribute__((noinline)) void open_or_fault(CUdeviceptr address, std::size_t bytes, bool is_word) {
  Allocation* allocation = allocation_at(address);
  const std::size_t needed = is_word ? 1 : bytes;
  if (!allocation || address + needed > allocation->address + allocation->bytes) {
    thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "T5",
                 text("out of bounds: %zu bytes from %s", bytes, describe(address).c_str()));
  }
  if (allocation->kind == Kind::Multicast) {
    thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "M4", "an ordinary access to a multicast address");
  }
  if (!allocation->is_accessible) {
    thread_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "M3", "cuMemSetAccess was not called for a mapping");
  }
  open_allocation(*allocation);
}

[[noreturn]] void report_misaligned(CUdeviceptr address, std::size_t alignment) {
  thread_fault(CUDA_ERROR_MISALIGNED_ADDRESS, "T5",
               text("misaligned: %s is not on %zu bytes", describe(address).c_str(), alignment));
}

inline bool is_local(CUdeviceptr address) {
  return address - address_of(stacks) < most_stacks * stack_bytes;
}

/// Null if the access needs no tracking.
inline Page* admit_access(CUdeviceptr address, std::size_t bytes, bool is_word) {
  Page* page = page_at(address);
  if (!page) {
    if (!is_local(address)) check_outside_arena(address);
    return nullptr;
  }
  const Allocation* allocation = page->allocation;
  if (!allocation || !allocation->is_open ||
      address + bytes > allocation->address + allocation->bytes) {
    open_or_fault(address, bytes, is_word);
  }
  return page;
}

void before_strong_read(CUdeviceptr address) {
  Thread& thread = *this_thread;
  // A loop that polls without sleeping must not keep the only processor.
  thread.polls += std::exchange(thread.polled, address) == address ? 256 : 1;
  if (thread.polls >= 16384) {
    sleep_thread();
  } else if (this_block->grid->work.schedule == Schedule::Random && !thread.has_slept &&
             thread.polls < 256 && random_below(4) == 0) {
    ++progress;
    give_way();
  }
  this_block->has_acquired = true;
}

void publish() {
  Block& block = *this_block;
  ++progress;
  block.published_within = block.block_fence_time;
  actors[block.actor].writes_published = block.fence_time;
  actors[block.actor].reads_published = block.tick();
}

template <Use use>
void check_range(CUdeviceptr address, std::size_t bytes) {
  if (writes(use)) settle_writes();
  const Page* page = bytes > 0 ? admit_access(address, bytes, false) : nullptr;
  if (!page || page->allocation->kind == Kind::Pinned) return;
  if ((address | bytes) % 16 == 0) counts.wide_accesses += bytes / 16;
  for_each_page(address, bytes,
                [](CUdeviceptr at, std::size_t part) { track<use>(*page_at(at), at, part, true); });
}

template <Use use>
inline void check_access(CUdeviceptr address, std::size_t bytes) {
  if (writes(use) && doubtful_count > 0) settle_writes();
  if (is_local(address)) return;
  if (use == Use::StrongRead) before_strong_read(address);
  Page* page = admit_access(address, bytes, is_strong(use) && bytes == 4);
  if (!page) return;
  const std::size_t alignment = std::min<std::size_t>(bytes, 8);  // 16 bytes may be two doubles
  if (address % alignment != 0) report_misaligned(address, alignment);
  if (address % bytes != 0) return check_range<use>(address, bytes);
  if (bytes == 16) ++counts.wide_accesses;
  if (page->allocation->kind != Kind::Pinned) track<use>(*page, address, bytes, false);
  if (use == Use::StrongWrite) publish();
}

}  // namespace

std::uint32_t add_actor(Stamp stamp, const char* name) {
  if (!actors) {
    actors = reinterpret_cast<Actor*>(reserve_host(sizeof(Actor) << 32, PROT_READ | PROT_WRITE));
    checks_races = settings().races;
  }
  actors[actor_count] = {stamp, name, 0, 0};
  return actor_count++;
}

void forget_accesses(const Allocation& allocation) {
  for_each_page(allocation.address, allocation.bytes, [](CUdeviceptr at, std::size_t part) {
    const Page& page = *page_at(at);
    if (page.cells) std::fill_n(page.cells, ((part - 1) >> page.shift) + 1, Cell{});
  });
}

void note_transfer(std::uint32_t actor, const Clock& clock, CUdeviceptr address, std::size_t bytes,
                   bool is_write) {
  const Access mine{actor, 0, 0, 0};
  const auto precedes = [&](Access earlier) {
    return earlier.actor == 0 || earlier.actor == actor || clock.knows(actors[earlier.actor].stamp);
  };
  const auto check = [&](Access earlier, CUdeviceptr at) {
    if (precedes(earlier) || !checks_races) return;
    device_fault(
        CUDA_ERROR_LAUNCH_FAILED, "T5",
        text("race: %s %s %s, but no edge or event orders it after %s", actors[actor].name,
             is_write ? "writes" : "reads", describe(at).c_str(), actors[earlier.actor].name));
  };
  for_each_page(address, bytes, [&](CUdeviceptr at, std::size_t part) {
    Page& page = *page_at(at);
    const auto [first, end] = cells_of(page, at, part);
    for (Cell* cell = first; cell != end; ++cell) {
      const CUdeviceptr cell_address = at + ((cell - first) << page.shift);
      check(cell->write, cell_address);
      if (is_write) {
        for (const Access read : cell->reads) check(read, cell_address);
        *cell = {mine};
      } else {
        cell->reads[precedes(cell->reads[0]) ? 0 : 1] = mine;
      }
    }
    if (is_write && part == page_bytes && page.shift != page_bits) {
      delete[] page.cells;
      page = {page.allocation, new Cell[1]{{mine}}, page_bits};
    }
  });
}

void note_atomic_read(CUdeviceptr address, std::size_t bytes) {
  settle_writes();
  if (is_local(address))
    thread_fault(CUDA_ERROR_INVALID_ADDRESS_SPACE, "T5", "an atomic on local memory");
  check_access<Use::StrongRead>(address, bytes);
}

void note_atomic_write(CUdeviceptr address, std::size_t bytes) {
  check_access<Use::StrongWrite>(address, bytes);
}

void note_copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  check_range<Use::Read>(from, bytes);
  check_range<Use::Write>(to, bytes);
}

void settle_writes() {
  while (doubtful_count > 0) {
    const DoubtfulWrite& write = doubtful_writes[--doubtful_count];
    if (std::memcmp(&write.before, bytes_at(write.address), write.bytes) == 0) continue;
    report_race(write.address, true, write.earlier, true);
  }
}

}  // namespace stand_in

using namespace stand_in;

// What -fsanitize=thread calls before each access.
// NOLINTBEGIN(readability-identifier-naming)
#define STAND_IN_HOOK(name, use, bytes)                            \
  STAND_IN_EXPORT void __tsan_##name##bytes(CUdeviceptr address) { \
    check_access<Use::use>(address, bytes);                        \
  }
#define STAND_IN_HOOKS(name, use) \
  STAND_IN_HOOK(name, use, 1)     \
  STAND_IN_HOOK(name, use, 2)     \
  STAND_IN_HOOK(name, use, 4)     \
  STAND_IN_HOOK(name, use, 8)     \
  STAND_IN_HOOK(name, use, 16)
STAND_IN_HOOKS(read, Read)
STAND_IN_HOOKS(write, Write)
STAND_IN_HOOKS(volatile_read, StrongRead)
STAND_IN_HOOKS(volatile_write, StrongWrite)

STAND_IN_EXPORT void __tsan_read_range(CUdeviceptr address, std::size_t bytes) {
  check_range<Use::Read>(address, bytes);
}
STAND_IN_EXPORT void __tsan_write_range(CUdeviceptr address, std::size_t bytes) {
  check_range<Use::Write>(address, bytes);
}
STAND_IN_EXPORT void __tsan_init() {}

/// What -fsanitize=alignment calls. Unlike the hooks above, it knows the type.
STAND_IN_EXPORT void __ubsan_handle_type_mismatch_v1_abort(const unsigned char* site,
                                                           CUdeviceptr address) {
  constexpr int log_alignment_offset = 24;
  report_misaligned(address, std::size_t{1} << site[log_alignment_offset]);
}
// NOLINTEND(readability-identifier-naming)
