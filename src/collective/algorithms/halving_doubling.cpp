// Groups of 2, 4, 8 ... ranks form from halves. At each level the data is cut into twice as many
// segments, and each segment's keeper in one half adds the other half's. Then the steps are undone,
// with puts. Where the ranks run out, a group is short, and some of its ranks keep more segments.
#include <algorithm>
#include <bit>
#include <ranges>

#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {
namespace {

/// The rank that sums a segment for the group of `size` from `first`.
int keeper(int segment, int first, int size, int ranks) {
  for (int half = size / 2; half > 0; half /= 2, segment /= 2) {
    if (segment % 2 == 1 && first + half < ranks) first += half;
  }
  return first;
}

}  // namespace

Program allreduce_halving_doubling(const Request& request) {
  const int n = request.ranks;
  const auto chunks =
      static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp(n, 1, 1 << 30))));
  Program p = request.program({.chunks = chunks, .in_place = true});

  std::vector<std::pair<Chunks, Chunks>> steps;  // the keeper's segment, and the other half's
  for (int size = 2; size <= chunks; size *= 2) {
    const int length = chunks / size;
    for (int first = 0; first + size / 2 < n; first += size) {
      for (int segment = 0; segment < size; ++segment) {
        const int low = keeper(segment / 2, first, size / 2, n);
        const int high = keeper(segment / 2, first + size / 2, size / 2, n);
        const auto of = [&](int rank) {
          return p.input(rank).slice(segment * length, (segment + 1) * length);
        };
        steps.emplace_back(of(segment % 2 == 0 ? low : high), of(segment % 2 == 0 ? high : low));
      }
    }
  }
  for (const auto& [kept, other] : steps) p.on(kept.rank).add(kept, other);
  for (const auto& [kept, other] : steps | std::views::reverse) p.on(kept.rank).put(other, kept);
  return p;
}

}  // namespace sennit::collective
