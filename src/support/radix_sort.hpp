#pragma once

#include <cstdint>
#include <span>

namespace sennit {

struct SortItem {
  std::uint64_t key;
  std::int64_t from;
};

/// Stable, on up to `threads` of the pool. Returns whichever of the two holds the result.
std::span<SortItem> radix_sort(std::span<SortItem> items, std::span<SortItem> scratch, int threads);

}  // namespace sennit
