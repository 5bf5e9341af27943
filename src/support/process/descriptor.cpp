#include "support/process/descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace sennit {

std::string last_system_error() { return std::generic_category().message(errno); }

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor Descriptor::raised() const {
  constexpr int least = 10;
  return Descriptor(number_ < 0 ? -1 : fcntl(number_, F_DUPFD_CLOEXEC, least));
}

bool Descriptor::write_all(std::string_view bytes) const {
  rlimit limit{};
  const off_t at = lseek(number_, 0, SEEK_CUR);
  if (at >= 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 && at + bytes.size() > limit.rlim_cur) {
    errno = EFBIG;
    return false;
  }
  while (!bytes.empty()) {
    const ssize_t written = write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace sennit
