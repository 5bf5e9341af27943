// Chunk c sets out from rank c. In n - 1 steps it gathers every rank's term, and in n - 1 more the
// sum is passed round.
#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

Program allreduce_ring(const Request& request) {
  const int n = request.ranks;
  Program p = request.program({.chunks = n, .in_place = true});
  for (int step = 0; step < 2 * (n - 1); ++step) {
    for (int c = 0; c < n; ++c) {
      const int from = (c + step) % n;
      const int to = (from + 1) % n;
      if (step < n - 1) {
        p.on(to).add(p.input(to)[c], p.input(from)[c]);
      } else {
        p.on(from).put(p.input(to)[c], p.input(from)[c]);
      }
    }
  }
  return p;
}

}  // namespace sennit::collective
