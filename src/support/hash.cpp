#include "support/hash.hpp"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/rounding.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit {

std::string Hash::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

Hash hash_bytes(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

Hash hash_in_parallel(const std::byte* data, std::int64_t bytes) {
  constexpr std::int64_t bytes_per_task = 64 << 10;
  std::vector<Hash> hashes(ceil_div(bytes, bytes_per_task));
  const auto tasks = static_cast<int>(hashes.size());
  ThreadPool::shared().run(tasks, tasks, [&](int task) {
    const std::int64_t at = task * bytes_per_task;
    const auto* first = reinterpret_cast<const char*>(data + at);
    hashes[task] = hash_bytes({first, first + std::min(bytes_per_task, bytes - at)});
  });
  return hash_bytes({reinterpret_cast<const char*>(hashes.data()), hashes.size() * sizeof(Hash)});
}

}  // namespace sennit
