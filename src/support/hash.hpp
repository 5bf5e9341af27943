#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace sennit {

/// 128 bits: wide enough that equal hashes are taken for equal contents.
struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  bool operator==(const Hash&) const = default;
  [[nodiscard]] std::string hex() const;

  struct ForTable {
    std::size_t operator()(const Hash& hash) const noexcept { return hash.low; }
  };
};

Hash hash_bytes(std::string_view bytes);

/// For a long run of bytes, on all threads. It gives another hash than `hash_bytes` would.
Hash hash_in_parallel(const std::byte* data, std::int64_t bytes);

template <class T>
  requires std::has_unique_object_representations_v<T>
void append_bytes(std::string& bytes, const T* items, std::size_t count = 1) {
  if (count > 0) bytes.append(reinterpret_cast<const char*>(items), count * sizeof(T));
}

}  // namespace sennit
