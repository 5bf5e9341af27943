#include "support/files/disk_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "support/files/replace_file.hpp"
#include "support/process/descriptor.hpp"

namespace sennit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".sennit-kernel";
constexpr std::uint64_t stores_per_trim = 128;

/// Covers the key too, so that a file under another entry's name is refused.
std::string checksum(const Hash& key, std::string_view contents) {
  return hash_bytes(key.hex().append(contents)).hex();
}

/// Entries are run as code.
bool others_could_write(const struct stat& facts) {
  return (facts.st_uid != geteuid() && facts.st_uid != 0) ||
         (facts.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

}  // namespace

fs::path DiskCache::path_of(const Hash& key) const { return folder_ / key.hex().append(extension); }

std::optional<std::string> DiskCache::load(const Hash& key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = path_of(key);
  const std::size_t header = key.hex().size();
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0 || others_could_write(facts)) return std::nullopt;
  const auto size = static_cast<std::size_t>(facts.st_size);
  if (size < header || size > capacity_) return std::nullopt;
  std::string bytes(size, '\0');
  if (read(file.get(), bytes.data(), size) != facts.st_size) return std::nullopt;
  std::string contents = bytes.substr(header);
  if (!bytes.starts_with(checksum(key, contents))) return std::nullopt;
  futimens(file.get(), nullptr);
  return contents;
}

void DiskCache::make_folder() const {
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
}

void DiskCache::store(const Hash& key, std::string_view contents) const {
  if (folder_.empty()) return;
  make_folder();
  replace_file(path_of(key), checksum(key, contents).append(contents), false);
  if (key.low % stores_per_trim == 0) trim();
}

void DiskCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator at(folder_, error), end; !error && at != end; at.increment(error)) {
    if (at->path().filename().string().find(extension) == std::string::npos) continue;
    std::error_code gone;
    const Entry entry{at->last_write_time(gone), at->file_size(gone), at->path()};
    if (gone) continue;
    total += entry.size;
    entries.push_back(entry);
  }
  if (total <= capacity_) return;
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= capacity_ / 4 * 3) break;
    fs::remove(entry.path, error);
    total -= entry.size;
  }
}

}  // namespace sennit
