#include "support/process/careful_read.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "support/error.hpp"
#include "support/process/descriptor.hpp"

namespace sennit {
namespace {

bool read_through_pipe(char* to, const char* from, std::size_t bytes) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", last_system_error());
  const Descriptor reader(ends[0]), writer(ends[1]);
  for (std::size_t at = 0; at < bytes; at += PIPE_BUF) {
    const auto part = static_cast<ssize_t>(std::min<std::size_t>(bytes - at, PIPE_BUF));
    // A sanitizer's `write` would object to freed memory.
    if (syscall(SYS_write, writer.get(), from + at, part) != part ||
        read(reader.get(), to + at, part) != part)
      return false;
  }
  return true;
}

}  // namespace

bool read_carefully(void* to, const void* from, std::size_t bytes) {
  const iovec local{to, bytes}, remote{const_cast<void*>(from), bytes};
  const ssize_t count = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
  if (count >= 0 || errno == EFAULT) return count == static_cast<ssize_t>(bytes);
  // Emulators and some containers lack that call.
  return read_through_pipe(static_cast<char*>(to), static_cast<const char*>(from), bytes);
}

}  // namespace sennit
