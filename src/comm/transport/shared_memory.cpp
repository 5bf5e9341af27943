#include "comm/transport/shared_memory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "support/hash.hpp"
#include "support/process/descriptor.hpp"

namespace sennit::comm {
namespace {

std::int64_t inode_at(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? static_cast<std::int64_t>(status.st_ino) : -1;
}

std::string path_of(const Mapping::Address& address) {
  return fmt::format("/proc/{}/fd/{}", address.process, address.descriptor);
}

/// The kernel would rather kill a process than refuse these pages.
bool could_fit(std::int64_t bytes) {
  std::ifstream memory("/proc/meminfo");
  std::string key;
  std::string unit;
  for (std::int64_t kibibytes = 0; memory >> key >> kibibytes >> unit;) {
    if (key == "MemAvailable:") return bytes / 1024 < kibibytes;
  }
  return true;
}

bool reserve(int descriptor, std::int64_t bytes) {
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(descriptor, 0, bytes);
  return error == 0;
}

}  // namespace

Mapping::~Mapping() {
  withdraw_offer();
  if (data_) munmap(data_, address_.bytes);
}

void Mapping::map(int descriptor, std::int64_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) return;
  madvise(data, bytes, MADV_HUGEPAGE);  // only a hint
  data_ = static_cast<std::byte*>(data);
  address_.bytes = bytes;
}

Mapping Mapping::offer(std::int64_t bytes) {
  Mapping mapping;
  const int descriptor = memfd_create("sennit", MFD_CLOEXEC);
  mapping.address_ = {getpid(), descriptor};
  if (descriptor < 0 || !could_fit(bytes) || !reserve(descriptor, bytes)) return mapping;
  mapping.address_.inode = inode_at(fmt::format("/proc/self/fd/{}", descriptor));
  mapping.map(descriptor, bytes);
  return mapping;
}

Mapping Mapping::of_peer(const Address& address) {
  Mapping mapping;
  if (address.bytes == 0 || inode_at(path_of(address)) != address.inode) return mapping;
  const Descriptor file(open(path_of(address).c_str(), O_RDWR | O_CLOEXEC));
  if (file) mapping.map(file.get(), address.bytes);
  return mapping;
}

Mapping Mapping::of_file(int descriptor, std::int64_t bytes) {
  Mapping mapping;
  mapping.map(descriptor, bytes);
  return mapping;
}

void Mapping::withdraw_offer() {
  if (address_.descriptor >= 0) close(static_cast<int>(std::exchange(address_.descriptor, -1)));
}

std::uint64_t node_identity() {
  utsname system{};
  uname(&system);
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return hash_bytes(fmt::format("{} {} {} {}", system.nodename, boot, inode_at("/proc/self/ns/net"),
                                inode_at("/proc/self/ns/pid")))
      .low;
}

}  // namespace sennit::comm
