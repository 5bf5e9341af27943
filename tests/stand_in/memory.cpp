#include "memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstring>

#include "races.hpp"
#include "streams.hpp"

namespace stand_in {
namespace {

constexpr int unreserved = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Memory {
  std::size_t addresses_used = page_bytes;
  std::int64_t bytes_charged = 0;
  std::vector<CUdeviceptr> opened;
  struct sigaction earlier_handler{};
};
Memory& memory() { return lasting<Memory>(); }

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

void on_segmentation_fault(int signal, siginfo_t* info, void* /*context*/) {
  if (page_at(address_of(info->si_addr))) {
    report("T6", text("the host touched the device address %p", info->si_addr));
    _exit(failure_status);
  }
  sigaction(signal, &memory().earlier_handler, nullptr);  // the access then faults again
  if (info->si_code <= 0) raise(signal);
}

void make_arena() {
  char* start = reserve_host(arena_bytes, PROT_READ | PROT_WRITE);
  // Pieces of a mapping merge again only if it was written before it was split.
  *static_cast<volatile char*>(start) = 0;
  mprotect(start, arena_bytes, PROT_NONE);
  arena = address_of(start);
  pages = reinterpret_cast<Page*>(
      reserve_host((arena_bytes >> page_bits) * sizeof(Page), PROT_READ | PROT_WRITE));
  struct sigaction handler{};
  handler.sa_sigaction = on_segmentation_fault;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &memory().earlier_handler);
}

CUdeviceptr allocate(std::size_t bytes, Kind kind) {
  forbid_during_strict_capture();
  require(bytes > 0, "D10", "the size is zero");
  if (bytes > static_cast<std::size_t>(kind == Kind::Device ? settings().memory : 1LL << 36)) {
    throw CUDA_ERROR_OUT_OF_MEMORY;
  }
  if (kind == Kind::Device) charge(static_cast<std::int64_t>(bytes));
  Allocation& allocation = add_allocation(reserve_addresses(bytes), bytes, kind);
  allocation.device = current_context()->device;
  char* start = bytes_at(allocation.address);
  mprotect(start, bytes, PROT_READ | PROT_WRITE);
  std::memset(start, poison, std::min(bytes, most_poison));
  if (kind == Kind::Device) mprotect(start, bytes, PROT_NONE);
  allocation.is_open = kind == Kind::Pinned;
  return allocation.address;
}

std::size_t extent(const Transfer& transfer, std::size_t pitch) {
  return (transfer.height - 1) * pitch + transfer.width;
}

bool lies_within_allocation(CUdeviceptr address, std::size_t bytes) {
  const Allocation* allocation = allocation_at(address);
  return allocation && allocation->is_accessible && allocation->kind != Kind::Multicast &&
         bytes <= allocation->bytes && address - allocation->address <= allocation->bytes - bytes;
}

bool is_in_bounds(const Transfer& transfer) {
  const auto fits = [&](CUdeviceptr address, std::size_t pitch) {
    return !page_at(address) || lies_within_allocation(address, extent(transfer, pitch));
  };
  return fits(transfer.to, transfer.to_pitch) && fits(transfer.from, transfer.from_pitch);
}

bool is_on_device(CUdeviceptr address) {
  const Allocation* allocation = allocation_at(address);
  return allocation && allocation->kind != Kind::Pinned;
}

CUdeviceptr device_end(CUdeviceptr address) {
  require(allocation_at(address), "T6", "a device address is in no allocation");
  return address;
}

CUdeviceptr host_end(const void* pointer) {
  require(pointer && !is_on_device(address_of(pointer)), "T6",
          "a host address is null or on the device");
  return address_of(pointer);
}

void enqueue_transfer(Transfer transfer, CUstream handle, bool is_synchronous = false) {
  Stream& stream = find_stream(handle);
  check_transfer(transfer);
  // As on a real driver, the caller may use pageable memory again as soon as the call returns.
  if (!stream.capture && transfer.from != 0 && is_pageable(transfer.from)) {
    for (std::size_t row = 0; row < transfer.height; ++row) {
      transfer.staged.append(bytes_at(transfer.from + row * transfer.from_pitch), transfer.width);
    }
    transfer.from_pitch = transfer.width;
  }
  is_synchronous |= !stream.capture && is_pageable(transfer.to);
  const auto type = transfer.from != 0 ? CU_GRAPH_NODE_TYPE_MEMCPY : CU_GRAPH_NODE_TYPE_MEMSET;
  const WorkPointer work = enqueue(stream, {.type = type, .transfer = std::move(transfer)});
  if (is_synchronous) wait_for(*work);
}

void enqueue_copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream,
                  bool is_synchronous = false) {
  enqueue_transfer({to, from, bytes}, stream, is_synchronous);
}

CUdeviceptr copy_end(CUmemorytype type, const void* host, CUdeviceptr device) {
  require(
      type != CU_MEMORYTYPE_ARRAY && type >= CU_MEMORYTYPE_HOST && type <= CU_MEMORYTYPE_UNIFIED,
      "T1", "the memory type is not modelled");
  if (type == CU_MEMORYTYPE_HOST) return host_end(host);
  return type == CU_MEMORYTYPE_DEVICE ? device_end(device) : device;
}

}  // namespace

char* reserve_host(std::size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, unreserved, -1, 0);
  if (start != MAP_FAILED) return static_cast<char*>(start);
  report("T6", text("cannot reserve %zu bytes of address space", bytes));
  _exit(failure_status);
}

CUdeviceptr reserve_addresses(std::size_t bytes, std::size_t alignment) {
  if (!pages) make_arena();
  const CUdeviceptr address = round_up(arena + memory().addresses_used, alignment);
  const std::size_t end = address - arena + round_up(bytes, page_bytes) + page_bytes;
  if (bytes > arena_bytes || end > arena_bytes) throw CUDA_ERROR_OUT_OF_MEMORY;
  memory().addresses_used = end;
  return address;
}

Allocation& add_allocation(CUdeviceptr address, std::size_t bytes, Kind kind) {
  auto* allocation = new Allocation{address, bytes, kind};
  for (std::size_t at = 0; at < bytes; at += page_bytes) {
    *page_at(address + at) = {allocation, nullptr, page_bits};
  }
  return *allocation;
}

void remove_allocation(Allocation& allocation) {
  char* start = bytes_at(allocation.address);
  if (allocation.file) {
    if (mmap(start, allocation.bytes, PROT_NONE, unreserved | MAP_FIXED, -1, 0) != start) {
      report("T6", "cannot unmap shared memory");
    }
  } else {
    madvise(start, allocation.bytes, MADV_DONTNEED);
    mprotect(start, allocation.bytes, PROT_NONE);
  }
  for (std::size_t at = 0; at < allocation.bytes; at += page_bytes) {
    delete[] std::exchange(*page_at(allocation.address + at), {}).cells;
  }
  delete &allocation;
}

void charge(std::int64_t bytes) {
  if (bytes > settings().memory - memory().bytes_charged) throw CUDA_ERROR_OUT_OF_MEMORY;
  memory().bytes_charged += bytes;
}

void open_allocation(Allocation& allocation) {
  if (std::exchange(allocation.is_open, true)) return;
  mprotect(bytes_at(allocation.address), allocation.bytes, PROT_READ | PROT_WRITE);
  memory().opened.push_back(allocation.address);
}

void hide_device_memory() {
  constexpr std::size_t cheap_bytes = 256 << 10;
  std::erase_if(memory().opened, [](CUdeviceptr address) {
    Allocation* allocation = allocation_at(address);
    if (!allocation) return true;
    // Protection costs time for each page, so a large block is hidden ever more rarely.
    if (allocation->bytes > cheap_bytes && !std::has_single_bit(++allocation->pauses)) return false;
    mprotect(bytes_at(allocation->address), allocation->bytes, PROT_NONE);
    allocation->is_open = false;
    return true;
  });
}

bool is_pageable(CUdeviceptr address) { return !page_at(address); }

void check_transfer(const Transfer& transfer) {
  if (transfer.width == 0 || transfer.height == 0) return;
  require(is_in_bounds(transfer), "T5", "a copy or fill is out of bounds");
  if (transfer.height > 1) {
    const auto is_legal = [&](std::size_t pitch) {
      return pitch >= transfer.width && pitch <= INT32_MAX;
    };
    require(is_legal(transfer.to_pitch) && (transfer.from == 0 || is_legal(transfer.from_pitch)),
            "D10", "a pitch is below the width, or above the limit");
  } else if (transfer.from != 0) {
    require(transfer.to >= transfer.from + transfer.width ||
                transfer.from >= transfer.to + transfer.width,
            "T5", "a copy's ends overlap");
  }
}

void run_transfer(const Work& work) {
  const Transfer& transfer = work.action->transfer;
  if (transfer.width == 0 || transfer.height == 0) return;
  if (!is_in_bounds(transfer)) {
    return device_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "G2", "a copy or fill uses freed memory");
  }
  for (const CUdeviceptr end : {transfer.to, transfer.from}) {
    if (Allocation* allocation = allocation_at(end)) open_allocation(*allocation);
  }
  const CUdeviceptr source =
      transfer.staged.empty() ? transfer.from : address_of(transfer.staged.data());
  const std::uint32_t actor = add_actor(work.stamp, source != 0 ? "a copy" : "a fill");
  for (std::size_t row = 0; row < transfer.height; ++row) {
    const CUdeviceptr to = transfer.to + row * transfer.to_pitch;
    const CUdeviceptr from = source + row * transfer.from_pitch;
    if (is_on_device(from)) note_transfer(actor, work.at_start, from, transfer.width, false);
    if (is_on_device(to)) note_transfer(actor, work.at_start, to, transfer.width, true);
    if (source != 0) {
      std::memmove(bytes_at(to), bytes_at(from), transfer.width);
      continue;
    }
    for (std::size_t k = 0; k < transfer.width; k += 4) {
      std::memcpy(bytes_at(to + k), &transfer.pattern,
                  std::min<std::size_t>(4, transfer.width - k));
    }
  }
  if (source == 0 || is_on_device(transfer.to) == is_on_device(source)) return;
  (is_on_device(source) ? counts.bytes_to_host : counts.bytes_to_device) +=
      transfer.width * transfer.height;
}

}  // namespace stand_in

using namespace stand_in;

DRIVER_API(Context, cuMemAlloc, (CUdeviceptr * address, size_t bytes),
           { *address = allocate(bytes, Kind::Device); })

DRIVER_API(Health, cuMemFree, (CUdeviceptr address), {
  if (address == 0) return;
  forbid_during_strict_capture();
  Allocation* allocation = allocation_at(address);
  require(allocation && allocation->address == address &&
              (allocation->kind == Kind::Device || allocation->kind == Kind::Exported),
          "T6", "the address is not that of a live allocation");
  if (allocation->kind == Kind::Exported) check_importers_closed(*allocation);
  charge(-static_cast<std::int64_t>(allocation->bytes));
  remove_allocation(*allocation);
})

DRIVER_API(Context, cuMemGetInfo, (size_t* free, size_t* total), {
  *total = settings().memory;
  *free = *total - memory().bytes_charged;
})

DRIVER_API(Context, cuMemGetAddressRange, (CUdeviceptr * base, size_t* bytes, CUdeviceptr address),
           {
             const Allocation* allocation = allocation_at(address);
             if (!allocation) throw CUDA_ERROR_NOT_FOUND;
             if (base) *base = allocation->address;
             if (bytes) *bytes = allocation->bytes;
           })

// Memory that CUDA does not know of is no error here.
DRIVER_API(Health, cuPointerGetAttributes,
           (unsigned count, CUpointer_attribute* which, void** answers, CUdeviceptr address), {
             const Allocation* allocation = allocation_at(address);
             for (unsigned k = 0; k < count; ++k) {
               int& answer = *static_cast<int*>(answers[k]);
               if (which[k] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
                 answer = allocation ? allocation->device : CU_DEVICE_INVALID;
                 continue;
               }
               require(which[k] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE, "T1",
                       "the attribute is not modelled");
               answer = is_on_device(address) ? CU_MEMORYTYPE_DEVICE
                        : allocation          ? CU_MEMORYTYPE_HOST
                                              : 0;
             }
           })

DRIVER_API(Context, cuMemHostAlloc, (void** pointer, size_t bytes, unsigned flags), {
  require(flags < 8, "T1", "the flags are unknown");
  *pointer = bytes_at(allocate(bytes, Kind::Pinned));
})

DRIVER_API(Context, cuMemAllocHost, (void** pointer, size_t bytes),
           { *pointer = bytes_at(allocate(bytes, Kind::Pinned)); })

DRIVER_API(Health, cuMemFreeHost, (void* pointer), {
  if (!pointer) return;
  Allocation* allocation = allocation_at(address_of(pointer));
  require(
      allocation && allocation->address == address_of(pointer) && allocation->kind == Kind::Pinned,
      "T6", "the address is not that of live pinned memory");
  remove_allocation(*allocation);
})

DRIVER_API(Context, cuMemHostGetDevicePointer, (CUdeviceptr * address, void* pointer, unsigned), {
  const Allocation* allocation = allocation_at(address_of(pointer));
  if (!allocation || allocation->kind != Kind::Pinned) throw CUDA_ERROR_INVALID_VALUE;
  *address = address_of(pointer);
})

DRIVER_API(Context, cuMemcpyHtoDAsync,
           (CUdeviceptr to, const void* from, size_t bytes, CUstream stream), {
             if (bytes > 0) enqueue_copy(device_end(to), host_end(from), bytes, stream);
           })

DRIVER_API(Context, cuMemcpyDtoHAsync, (void* to, CUdeviceptr from, size_t bytes, CUstream stream),
           {
             if (bytes > 0) enqueue_copy(host_end(to), device_end(from), bytes, stream);
           })

DRIVER_API(Context, cuMemcpyDtoDAsync,
           (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), {
             if (bytes > 0) enqueue_copy(device_end(to), device_end(from), bytes, stream);
           })

DRIVER_API(Context, cuMemcpyAsync,
           (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), {
             require(bytes == 0 || (to != 0 && from != 0), "T6", "an address is null");
             if (bytes > 0) enqueue_copy(to, from, bytes, stream);
           })

// It returns once pageable memory is staged, which may be before the device has it (D11).
DRIVER_API(Context, cuMemcpyHtoD, (CUdeviceptr to, const void* from, size_t bytes), {
  if (bytes == 0) return;
  enqueue_copy(device_end(to), host_end(from), bytes, nullptr, !is_pageable(address_of(from)));
})

DRIVER_API(Context, cuMemcpyDtoH, (void* to, CUdeviceptr from, size_t bytes), {
  if (bytes > 0) enqueue_copy(host_end(to), device_end(from), bytes, nullptr, true);
})

DRIVER_API(Context, cuMemcpy2DAsync, (const CUDA_MEMCPY2D* copy, CUstream stream), {
  const CUdeviceptr to = copy_end(copy->dstMemoryType, copy->dstHost, copy->dstDevice) +
                         copy->dstY * copy->dstPitch + copy->dstXInBytes;
  const CUdeviceptr from = copy_end(copy->srcMemoryType, copy->srcHost, copy->srcDevice) +
                           copy->srcY * copy->srcPitch + copy->srcXInBytes;
  enqueue_transfer({to, from, copy->WidthInBytes, copy->Height, copy->dstPitch, copy->srcPitch},
                   stream);
})

DRIVER_API(Context, cuMemsetD8Async,
           (CUdeviceptr to, unsigned char value, size_t count, CUstream stream), {
             if (count == 0) return;
             enqueue_transfer(
                 {.to = device_end(to), .width = count, .pattern = value * 0x01010101U}, stream);
           })

DRIVER_API(Context, cuMemsetD32Async,
           (CUdeviceptr to, unsigned value, size_t count, CUstream stream), {
             require(to % 4 == 0, "T5", "the address is misaligned");
             if (count > 0)
               enqueue_transfer({.to = device_end(to), .width = 4 * count, .pattern = value},
                                stream);
           })
