// Device memory. All of it lies in one range of addresses, none of which is used twice, and the
// host can touch it only while work runs.
#pragma once

#include "work.hpp"

namespace stand_in {

inline constexpr int page_bits = 12;
inline constexpr std::size_t page_bytes = std::size_t{1} << page_bits;
inline constexpr std::size_t arena_bytes = std::size_t{1} << 40;
/// Of memory that other processes may see.
inline constexpr std::size_t granularity = std::size_t{2} << 20;

/// New memory starts with at most `most_poison` of these bytes, so that large blocks stay cheap.
inline constexpr int poison = 0xfb;
inline constexpr std::size_t most_poison = std::size_t{16} << 20;

/// From `Exported` on, other processes write it too, so no byte is known to be unset.
enum class Kind : std::uint8_t {
  Device,
  BlockShared,
  Pinned,
  Exported,
  Imported,
  Mapped,
  Multicast
};

struct SharedFile;

struct Allocation {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  Kind kind = Kind::Device;
  CUdevice device = 0;
  bool is_open = false;
  bool is_accessible = true;
  std::uint64_t pauses = 0;  // how often the device has gone idle while it was open
  std::shared_ptr<SharedFile> file;
};

/// Who made an access: a block or a copy (0 for nobody), its thread, and the block's time.
struct Access {
  std::uint32_t actor;
  std::uint32_t thread : 10;
  std::uint32_t is_strong : 1;  // volatile or atomic
  std::uint32_t time : 21;
};

/// The latest accesses to some bytes. The second read is one that is not ordered with the first.
struct Cell {
  Access write;
  std::array<Access, 2> reads;
};

struct Page {
  Allocation* allocation;  // null outside any
  Cell* cells;             // each for 1 << shift bytes; they split as narrower accesses come
  int shift;
};

inline CUdeviceptr arena = 0;
inline Page* pages = nullptr;
inline bool has_shared_memory = false;

inline Page* page_at(CUdeviceptr address) {
  const std::size_t offset = address - arena;
  return pages && offset < arena_bytes ? &pages[offset >> page_bits] : nullptr;
}
inline Allocation* allocation_at(CUdeviceptr address) {
  const Page* page = page_at(address);
  return page ? page->allocation : nullptr;
}
inline char* bytes_at(CUdeviceptr address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}
inline CUdeviceptr address_of(const volatile void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

/// Address space that takes no memory until it is written.
char* reserve_host(std::size_t bytes, int protection);
/// A fresh part of the arena, with an unused page after it.
CUdeviceptr reserve_addresses(std::size_t bytes, std::size_t alignment = page_bytes);
Allocation& add_allocation(CUdeviceptr address, std::size_t bytes, Kind kind);
void remove_allocation(Allocation& allocation);
/// Throws if the device has no room. Negative gives back.
void charge(std::int64_t bytes);

/// Makes it accessible until `hide_device_memory`.
void open_allocation(Allocation& allocation);
void hide_device_memory();

/// Refuses a transfer that leaves its allocations.
void check_transfer(const Transfer& transfer);
bool is_pageable(CUdeviceptr address);
void run_transfer(const Work& work);

// In sharing.cpp.
void check_importers_closed(const Allocation& allocation);
/// Where a multicast address leads on each device.
std::vector<char*> multicast_members(const Allocation& mapping, CUdeviceptr address);

}  // namespace stand_in
