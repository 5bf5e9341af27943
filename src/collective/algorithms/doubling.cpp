// Groups of 2, 4, 8 ... ranks form from halves, and each rank adds the other half's sum to its own.
// Where the ranks run out, those of a short half each tell several.
#include <algorithm>

#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

Program allreduce_doubling(const Request& request) {
  const int n = request.ranks;
  Program p = request.program({.in_place = true, .max_blocks = 1});
  for (int half = 1; half < n; half *= 2) {
    std::vector<Chunks> heard;
    for (int r = 0; r < n; ++r) {
      const int other_half = (r ^ half) / half * half;
      const Chunks inbox = p.packets(r, 1);
      if (other_half >= n) continue;
      const int from = other_half + r % half % std::min(half, n - other_half);
      p.on(from).put(inbox, p.input(from));
      heard.push_back(inbox);
    }
    for (const Chunks& inbox : heard) p.on(inbox.rank).add(p.input(inbox.rank), inbox);
  }
  return p;
}

}  // namespace sennit::collective
