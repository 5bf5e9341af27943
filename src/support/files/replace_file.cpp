#include "support/files/replace_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "support/process/descriptor.hpp"

namespace sennit {

bool replace_file(const std::filesystem::path& path, std::string_view contents, bool durable) {
  constexpr int mode = O_WRONLY | O_CLOEXEC;
  std::random_device dice;  // a process number is not unique among the hosts that share a folder
  const std::string temporary = fmt::format("{}.{:08x}{:08x}", path.string(), dice(), dice());
  const auto fill = [&](const Descriptor& file) {
    return file && file.write_all(contents) && (!durable || fsync(file.get()) == 0);
  };
  // Where the file system allows, it has no name until it is whole, so a killed writer leaves
  // nothing.
  const Descriptor nameless(open(path.parent_path().c_str(), mode | O_TMPFILE, 0600));
  const std::string handle = fmt::format("/proc/self/fd/{}", nameless.get());
  const auto name = [&](const char* as) {
    return linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, as, AT_SYMLINK_FOLLOW) == 0;
  };
  const bool is_whole = fill(nameless);
  if (is_whole && name(path.c_str())) return true;  // there was nothing to replace
  const bool is_written = (is_whole && name(temporary.c_str())) ||
                          fill(Descriptor(open(temporary.c_str(), mode | O_CREAT | O_EXCL, 0600)));
  if (is_written && std::rename(temporary.c_str(), path.c_str()) == 0) return true;
  const int cause = errno;
  unlink(temporary.c_str());
  errno = cause;
  return false;
}

}  // namespace sennit
