// Least digit first, over only the bits in which keys differ. Each thread counts and then moves its
// own part, to places that keep the parts in order.
#include "support/radix_sort.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "support/threads/thread_pool.hpp"

namespace sennit {
namespace {

constexpr int digit_bits = 8;
constexpr int digits = 1 << digit_bits;
constexpr int max_parts = 32;

}  // namespace

std::span<SortItem> radix_sort(std::span<SortItem> items, std::span<SortItem> scratch,
                               int threads) {
  const int parts = std::min(threads, max_parts);
  const auto for_each_part = [&](const auto& visit) {
    ThreadPool::shared().run(parts, parts, [&](int part) {
      const std::size_t first = items.size() * part / parts;
      visit(part, items.subspan(first, items.size() * (part + 1) / parts - first));
    });
  };
  std::array<std::uint64_t, max_parts> differing_in{};
  for_each_part([&](int part, std::span<const SortItem> mine) {
    std::uint64_t bits = 0;
    for (const SortItem& item : mine) bits |= item.key ^ items[0].key;
    differing_in[part] = bits;
  });
  std::uint64_t differing = 0;
  for (const std::uint64_t bits : differing_in) differing |= bits;

  std::array<std::array<std::size_t, digits>, max_parts> places;
  for (; differing != 0; std::swap(items, scratch)) {
    const int shift = std::countr_zero(differing);
    differing &= ~(std::uint64_t{digits - 1} << shift);
    const auto digit_of = [shift](const SortItem& item) { return (item.key >> shift) % digits; };
    for_each_part([&](int part, std::span<const SortItem> mine) {
      std::array<std::size_t, digits> counts{};
      for (const SortItem& item : mine) ++counts[digit_of(item)];
      places[part] = counts;
    });
    std::size_t next = 0;
    for (int digit = 0; digit < digits; ++digit) {
      for (int part = 0; part < parts; ++part) next += std::exchange(places[part][digit], next);
    }
    for_each_part([&, to = scratch.data()](int part, std::span<const SortItem> mine) {
      std::array<std::size_t, digits> place = places[part];
      for (const SortItem& item : mine) to[place[digit_of(item)]++] = item;
    });
  }
  return items;
}

}  // namespace sennit
