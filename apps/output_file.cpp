#include "apps/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "apps/reject.hpp"

namespace sennit::app {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const std::string& path, int code) {
  reject("{}: cannot write: {}", path, std::strerror(code));
}

bool is_standard_output(const std::string& path) {
  struct stat named{};
  struct stat open{};
  return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &open) == 0 &&
         named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

/// A pipe, a device or our own output, which renaming would destroy.
bool is_stream(const std::string& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || is_standard_output(path);
}

/// The file that a chain of links leads to, whether or not it exists yet.
fs::path destination(const std::string& path) {
  constexpr int most_links = 40;
  fs::path at = fs::absolute(path);
  std::error_code absent;
  for (int links = 0; fs::is_symlink(at, absent); ++links) {
    if (links == most_links) cannot_write(path, ELOOP);
    at = at.parent_path() / fs::read_symlink(at);
  }
  return at;
}

bool write_all(int file, std::string_view text, bool compress) {
  gzFile stream = gzdopen(dup(file), compress ? "wb" : "wbT");
  if (!stream) return false;
  const bool written = gzfwrite(text.data(), 1, text.size(), stream) == text.size();
  return gzclose(stream) == Z_OK && written;
}

mode_t permissions_for(const fs::path& path) {
  if (struct stat old{}; stat(path.c_str(), &old) == 0) return old.st_mode & ACCESSPERMS;
  const mode_t mask = umask(0);
  umask(mask);
  return DEFFILEMODE & ~mask;
}

}  // namespace

void check_can_write(const std::string& path) {
  if (path.empty()) reject("--output needs a file name");
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) cannot_write(path, errno);
  if (is_stream(path)) return;
  const fs::path target = destination(path);
  if (fs::is_directory(target)) cannot_write(path, EISDIR);
  if (access(target.parent_path().c_str(), W_OK | X_OK) != 0) cannot_write(path, errno);
}

void write_whole(const std::string& path, std::string_view text) {
  const bool in_place = is_stream(path);
  const fs::path target = in_place ? fs::path(path) : destination(path);
  const auto open_stream = [&] {
    return is_standard_output(path) ? dup(STDOUT_FILENO) : open(path.c_str(), O_WRONLY);
  };
  std::string temporary = target.parent_path() / ".sennit-XXXXXX";
  const int file = in_place ? open_stream() : mkstemp(temporary.data());
  if (file < 0) cannot_write(path, errno);
  bool done = write_all(file, text, path.ends_with(".gz"));
  if (done && !in_place) {
    fchmod(file, permissions_for(target));  // some file systems have none to set
    done = fsync(file) == 0 && rename(temporary.c_str(), target.c_str()) == 0;
  }
  const int code = errno;
  close(file);
  if (done) return;
  if (!in_place) unlink(temporary.c_str());
  cannot_write(path, code);
}

}  // namespace sennit::app
