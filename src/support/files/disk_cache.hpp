#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/hash.hpp"

namespace sennit {

/// Checksummed files that many processes may share. It only ever saves time: an entry that cannot
/// be read or written is a miss, never an error.
class DiskCache {
 public:
  static constexpr std::uintmax_t default_capacity = std::uintmax_t{256} << 20;

  /// An empty `folder` stores nothing.
  explicit DiskCache(std::filesystem::path folder, std::uintmax_t capacity = default_capacity)
      : folder_(std::move(folder)), capacity_(capacity) {}

  [[nodiscard]] std::optional<std::string> load(const Hash& key) const;
  /// Entries are run as code, so a folder that it makes is private.
  void make_folder() const;
  void store(const Hash& key, std::string_view contents) const;
  /// If the entries exceed the capacity, removes those longest unused.
  void trim() const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const Hash& key) const;

  std::filesystem::path folder_;
  std::uintmax_t capacity_;
};

}  // namespace sennit
