// Memory that processes share: IPC handles, mapped allocations and multicast. Each is a nameless
// file, which other processes open through /proc.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "memory.hpp"

namespace stand_in {

/// A descriptor of some process.
struct RemoteFile {
  pid_t process;
  int descriptor;
  int open() const {
    return ::open(text("/proc/%d/fd/%d", process, descriptor).c_str(), O_RDWR | O_CLOEXEC);
  }
};

/// The start of a shared file. The memory follows it.
struct SharedHeader {
  struct Binding {
    std::atomic<bool> is_live;
    RemoteFile file;
    CUdevice device;
    std::size_t offset;
    std::size_t memory_offset;
    std::size_t bytes;
  };
  std::uint64_t magic;
  std::uint64_t identity;
  std::size_t bytes;
  Kind kind;
  CUdevice device;
  bool is_shareable;
  std::array<std::atomic<pid_t>, 64> importers;
  unsigned devices_wanted;
  std::atomic<unsigned> devices_added;
  std::atomic<std::uint64_t> device_mask;
  std::atomic<unsigned> binding_count;
  std::array<Binding, 64> bindings;
};
static_assert(sizeof(SharedHeader) <= page_bytes);

struct SharedFile {
  static constexpr std::uint64_t magic = 0x6e692d646e617473;

  /// Takes the descriptor. The header is null if that is not of a shared file.
  explicit SharedFile(int file) : descriptor(file) {
    std::array<std::uint64_t, 3> start{};
    if (pread(file, start.data(), sizeof start, 0) != sizeof start || start[0] != magic) return;
    void* whole = mmap(nullptr, page_bytes + start[2], PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (whole != MAP_FAILED) header = static_cast<SharedHeader*>(whole);
  }
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile() {  // NOLINT(bugprone-exception-escape): a refund cannot be refused
    charge(-charged);
    if (header) munmap(header, page_bytes + header->bytes);
    if (descriptor >= 0) close(descriptor);
  }
  char* memory() const { return reinterpret_cast<char*>(header) + page_bytes; }

  int descriptor;
  SharedHeader* header = nullptr;
  std::int64_t charged = 0;
  std::array<std::shared_ptr<SharedFile>, 64> bound;  // the memory of each binding, once opened
};

namespace {

struct IpcHandle {
  RemoteFile file;
  std::uint64_t identity;
};

struct Reservations {
  std::unordered_map<CUdeviceptr, std::size_t> sizes;
};

std::shared_ptr<SharedFile> make_shared_file(std::size_t bytes, Kind kind, CUdevice device) {
  const int descriptor = memfd_create("stand-in", MFD_CLOEXEC);
  const SharedHeader header{SharedFile::magic, static_cast<std::uint64_t>(nanoseconds()), bytes,
                            kind, device};
  const bool is_made = ftruncate(descriptor, static_cast<off_t>(page_bytes + bytes)) == 0 &&
                       pwrite(descriptor, &header, sizeof header, 0) == sizeof header;
  auto file = std::make_shared<SharedFile>(descriptor);
  if (!is_made || !file->header) throw CUDA_ERROR_OUT_OF_MEMORY;
  return file;
}

void map_file(Allocation& allocation, std::shared_ptr<SharedFile> file) {
  has_shared_memory = true;
  allocation.file = std::move(file);
  if (allocation.kind == Kind::Multicast) return;
  if (mmap(bytes_at(allocation.address), allocation.bytes,
           allocation.is_open ? PROT_READ | PROT_WRITE : PROT_NONE, MAP_SHARED | MAP_FIXED,
           allocation.file->descriptor, page_bytes) == MAP_FAILED) {
    throw CUDA_ERROR_OUT_OF_MEMORY;
  }
}

CUmemGenericAllocationHandle add_handle(std::shared_ptr<SharedFile> file) {
  return address_of(Handles<SharedFile>::add(std::move(file)));
}

std::shared_ptr<SharedFile> find_file(CUmemGenericAllocationHandle handle) {
  return Handles<SharedFile>::share(reinterpret_cast<SharedFile*>(bytes_at(handle)));
}

std::shared_ptr<SharedFile> find_multicast(CUmemGenericAllocationHandle handle) {
  std::shared_ptr<SharedFile> file = find_file(handle);
  require(file->header->kind == Kind::Multicast, "M3", "the handle is not of a multicast object");
  return file;
}

void require_granular(std::size_t sizes_and_offsets) {
  require(sizes_and_offsets % granularity == 0, "M3",
          "a size or offset is not a multiple of the granularity");
}

void wait_for_all_devices(const SharedHeader& header) {
  const std::int64_t deadline = nanoseconds() + settings().patience_ms * 1'000'000;
  while (header.devices_added < header.devices_wanted) {
    require(nanoseconds() < deadline, "M3", "this blocks for ever, as not all devices were added");
    pause_unlocked(200);
  }
}

/// Visits the mappings that make up exactly this range.
template <class Visit>
void for_each_mapping(CUdeviceptr address, std::size_t bytes, const Visit& visit) {
  for (const CUdeviceptr end = address + bytes; address < end;) {
    Allocation* mapping = allocation_at(address);
    require(mapping && mapping->kind >= Kind::Mapped && mapping->address == address &&
                mapping->bytes <= end - address,
            "M3", "the range is not made of whole mappings");
    address += mapping->bytes;
    visit(*mapping);
  }
}

bool is_unmapped(CUdeviceptr address, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += granularity) {
    if (allocation_at(address + at)) return false;
  }
  return true;
}

}  // namespace

void check_importers_closed(const Allocation& allocation) {
  for (const std::atomic<pid_t>& importer : allocation.file->header->importers) {
    require(importer == 0 || access(text("/proc/%d/exe", importer.load()).c_str(), F_OK) != 0, "M1",
            "another process still has the memory open");
  }
}

std::vector<char*> multicast_members(const Allocation& mapping, CUdeviceptr address) {
  SharedFile& file = *mapping.file;
  std::vector<char*> by_device(64);
  for (unsigned k = 0; k < file.header->binding_count; ++k) {
    const SharedHeader::Binding& binding = file.header->bindings[k];
    const std::size_t offset = address - mapping.address - binding.offset;
    if (!binding.is_live || offset >= binding.bytes) continue;
    if (!file.bound[k]) file.bound[k] = std::make_shared<SharedFile>(binding.file.open());
    if (!file.bound[k]->header) continue;
    by_device[binding.device] = file.bound[k]->memory() + binding.memory_offset + offset;
  }
  std::erase(by_device, nullptr);
  if (by_device.size() != file.header->devices_wanted) by_device.clear();
  return by_device;
}

}  // namespace stand_in

using namespace stand_in;

DRIVER_API(Context, cuIpcGetMemHandle, (CUipcMemHandle * handle, CUdeviceptr address), {
  Allocation* allocation = allocation_at(address);
  require(allocation && allocation->address == address &&
              (allocation->kind == Kind::Device || allocation->kind == Kind::Exported),
          "M1", "the address is not the base of a cuMemAlloc block");
  require(allocation->bytes % granularity == 0, "M1",
          "an export of this size exposes its neighbours");
  if (!allocation->file) {
    const auto file = make_shared_file(allocation->bytes, Kind::Exported, allocation->device);
    mprotect(bytes_at(address), allocation->bytes, PROT_READ);
    std::memcpy(file->memory(), bytes_at(address), allocation->bytes);
    allocation->kind = Kind::Exported;
    map_file(*allocation, file);
  }
  const IpcHandle ours{{getpid(), allocation->file->descriptor},
                       allocation->file->header->identity};
  *handle = {};
  std::memcpy(handle, &ours, sizeof ours);
})

DRIVER_API(Context, cuIpcOpenMemHandle,
           (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags), {
             IpcHandle theirs{};
             std::memcpy(&theirs, &handle, sizeof theirs);
             require(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "M1",
                     "the lazy peer access flag is missing");
             require(theirs.file.process != getpid(), "M1", "a process opens its own handle",
                     CUDA_ERROR_INVALID_CONTEXT);
             const auto file = std::make_shared<SharedFile>(theirs.file.open());
             if (!file->header || file->header->identity != theirs.identity)
               throw CUDA_ERROR_INVALID_HANDLE;
             if (!settings().peer_access && file->header->device != current_context()->device) {
               throw CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
             }
             const size_t bytes = file->header->bytes;
             *address = reserve_addresses(bytes);
             map_file(add_allocation(*address, bytes, Kind::Imported), file);
             for (std::atomic<pid_t>& importer : file->header->importers) {
               if (pid_t nobody = 0; importer.compare_exchange_strong(nobody, getpid())) break;
             }
           })

DRIVER_API(Health, cuIpcCloseMemHandle, (CUdeviceptr address), {
  Allocation* allocation = allocation_at(address);
  require(allocation && allocation->address == address && allocation->kind == Kind::Imported, "M1",
          "the address is not that of an open handle");
  for (std::atomic<pid_t>& importer : allocation->file->header->importers) {
    if (pid_t me = getpid(); importer.compare_exchange_strong(me, 0)) break;
  }
  remove_allocation(*allocation);
})

DRIVER_API(Init, cuMemGetAllocationGranularity,
           (size_t* bytes, const CUmemAllocationProp*, CUmemAllocationGranularity_flags),
           { *bytes = granularity; })

DRIVER_API(Health, cuMemCreate,
           (CUmemGenericAllocationHandle * handle, size_t bytes,
            const CUmemAllocationProp* properties, unsigned long long flags),
           {
             require(
                 bytes > 0 && flags == 0 && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
                     properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                     properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                 "T1", "only device memory with no handle type or with a POSIX one is modelled");
             require_granular(bytes);
             check_device(properties->location.id);
             const auto file = make_shared_file(bytes, Kind::Mapped, properties->location.id);
             charge(static_cast<std::int64_t>(bytes));
             file->charged = static_cast<std::int64_t>(bytes);
             file->header->is_shareable =
                 properties->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
             std::memset(file->memory(), poison, std::min(bytes, most_poison));
             *handle = add_handle(file);
           })

DRIVER_API(Health, cuMemRelease, (CUmemGenericAllocationHandle handle),
           { Handles<SharedFile>::remove(find_file(handle).get()); })

DRIVER_API(Health, cuMemExportToShareableHandle,
           (void* descriptor, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
            unsigned long long flags),
           {
             const auto file = find_file(handle);
             require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0 &&
                         file->header->is_shareable,
                     "M3", "the object was not made for this type of handle");
             *static_cast<int*>(descriptor) = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
           })

DRIVER_API(Health, cuMemImportFromShareableHandle,
           (CUmemGenericAllocationHandle * handle, void* descriptor,
            CUmemAllocationHandleType type),
           {
             const auto file = std::make_shared<SharedFile>(
                 fcntl(static_cast<int>(address_of(descriptor)), F_DUPFD_CLOEXEC, 0));
             require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && file->header, "M3",
                     "the descriptor is not an exported one");
             *handle = add_handle(file);
           })

DRIVER_API(Health, cuMemAddressReserve,
           (CUdeviceptr * address, size_t bytes, size_t alignment, CUdeviceptr,
            unsigned long long flags),
           {
             require(bytes > 0 && flags == 0 && (alignment & (alignment - 1)) == 0, "M3",
                     "an argument is wrong");
             require_granular(bytes);
             *address = reserve_addresses(bytes, std::max(alignment, granularity));
             lasting<Reservations>().sizes[*address] = bytes;
           })

DRIVER_API(Health, cuMemAddressFree, (CUdeviceptr address, size_t bytes), {
  auto& sizes = lasting<Reservations>().sizes;
  require(sizes.contains(address) && sizes[address] == bytes && is_unmapped(address, bytes), "M3",
          "the range is not a whole reservation, or is still mapped");
  sizes.erase(address);
})

DRIVER_API(Health, cuMemMap,
           (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
            unsigned long long flags),
           {
             const auto file = find_file(handle);
             const auto holds_range = [&](const auto& reservation) {
               return address >= reservation.first &&
                      address + bytes <= reservation.first + reservation.second;
             };
             require_granular(address | bytes);
             require(offset == 0 && flags == 0 && bytes > 0 && bytes <= file->header->bytes, "M3",
                     "an argument is wrong");
             wait_for_all_devices(*file->header);
             require(std::ranges::any_of(lasting<Reservations>().sizes, holds_range) &&
                         is_unmapped(address, bytes),
                     "M3", "the range is not reserved, or is mapped already");
             Allocation& mapping = add_allocation(address, bytes, file->header->kind);
             mapping.is_accessible = false;
             map_file(mapping, file);
           })

DRIVER_API(Health, cuMemUnmap, (CUdeviceptr address, size_t bytes),
           { for_each_mapping(address, bytes, remove_allocation); })

DRIVER_API(Health, cuMemSetAccess,
           (CUdeviceptr address, size_t bytes, const CUmemAccessDesc* access, size_t count), {
             require(count > 0 && access->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                         access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
                     "T1", "only a device's access for reading and writing is modelled");
             for_each_mapping(address, bytes,
                              [](Allocation& mapping) { mapping.is_accessible = true; });
           })

DRIVER_API(Init, cuMulticastGetGranularity,
           (size_t* bytes, const CUmulticastObjectProp*, CUmulticastGranularity_flags), {
             if (!settings().multicast) throw CUDA_ERROR_NOT_SUPPORTED;
             *bytes = granularity;
           })

DRIVER_API(Health, cuMulticastCreate,
           (CUmemGenericAllocationHandle * handle, const CUmulticastObjectProp* properties), {
             if (!settings().multicast) throw CUDA_ERROR_NOT_SUPPORTED;
             require(properties->numDevices > 0 && properties->size > 0 && properties->flags == 0,
                     "M3", "a property is wrong");
             require_granular(properties->size);
             const auto file = make_shared_file(properties->size, Kind::Multicast, 0);
             file->header->devices_wanted = properties->numDevices;
             file->header->is_shareable =
                 properties->handleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
             *handle = add_handle(file);
           })

DRIVER_API(Health, cuMulticastAddDevice, (CUmemGenericAllocationHandle handle, CUdevice device), {
  SharedHeader& header = *find_multicast(handle)->header;
  check_device(device);
  if (!settings().multicast) throw CUDA_ERROR_NOT_SUPPORTED;
  require(device < 64 && (header.device_mask.fetch_or(1ULL << device) >> device & 1) == 0 &&
              ++header.devices_added <= header.devices_wanted,
          "M3", "a device is added twice, or too many are");
})

DRIVER_API(Health, cuMulticastBindMem,
           (CUmemGenericAllocationHandle handle, size_t offset,
            CUmemGenericAllocationHandle memory_handle, size_t memory_offset, size_t bytes,
            unsigned long long flags),
           {
             const auto file = find_multicast(handle);
             const auto bound = find_file(memory_handle);
             SharedHeader& header = *file->header;
             require_granular(offset | memory_offset | bytes);
             require(flags == 0 && offset + bytes <= header.bytes &&
                         memory_offset + bytes <= bound->header->bytes,
                     "M3", "the range is out of bounds");
             require(bound->header->kind == Kind::Mapped &&
                         (bound->header->is_shareable || !header.is_shareable),
                     "M3", "the memory is not shareable memory from cuMemCreate");
             wait_for_all_devices(header);
             require((header.device_mask >> bound->header->device & 1) != 0, "M3",
                     "the memory's device was not added");
             const unsigned slot = header.binding_count++;
             require(slot < header.bindings.size(), "T1", "so many bindings are not modelled");
             SharedHeader::Binding& binding = header.bindings[slot];
             binding.file = {getpid(), bound->descriptor};
             binding.device = bound->header->device;
             binding.offset = offset;
             binding.memory_offset = memory_offset;
             binding.bytes = bytes;
             binding.is_live = true;
             file->bound[slot] = bound;
           })

DRIVER_API(Health, cuMulticastUnbind,
           (CUmemGenericAllocationHandle handle, CUdevice device, size_t offset, size_t bytes), {
             const auto file = find_multicast(handle);
             for (size_t slot = 0; slot < file->bound.size(); ++slot) {
               SharedHeader::Binding& binding = file->header->bindings[slot];
               if (!binding.is_live || binding.device != device || binding.offset != offset ||
                   binding.bytes != bytes)
                 continue;
               binding.is_live = false;
               return file->bound[slot].reset();
             }
             refuse(CUDA_ERROR_INVALID_VALUE, "M3", "no such range is bound");
           })
