// The collectives in which one rank has the data at the start, or the result at the end.
#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

/// In each step, every rank that has the data puts it to one that has not.
Program broadcast(const Request& request) {
  const int n = request.ranks;
  Program p = request.program({.in_place = true});
  for (int have = 1; have < n; have *= 2) {
    for (int k = 0; k < have && have + k < n; ++k) {
      const int from = (request.root + k) % n;
      p.on(from).put(p.output((from + have) % n), p.output(from));
    }
  }
  return p;
}

/// Groups of 2, 4, 8 ... ranks form from halves. The root sums for its groups, and the first rank
/// for any other, in scratch so that its input stays as it was.
Program reduce_tree(const Request& request) {
  const int n = request.ranks;
  Program p = request.program({.in_place = true, .max_blocks = 1});
  std::vector<Chunks> sums;  // by the first rank of a group
  sums.reserve(n);
  for (int r = 0; r < n; ++r) sums.push_back(p.input(r));
  for (int half = 1; half < n; half *= 2) {
    for (int low = 0; low + half < n; low += 2 * half) {
      Chunks kept = sums[low];
      Chunks other = sums[low + half];
      if (other.rank == request.root) std::swap(kept, other);
      sums[low] = kept.rank != request.root && half == 1 ? p.scratch(kept.rank, 1) : kept;
      p.on(kept.rank).reduce(sums[low], {kept, other});
    }
  }
  return p;
}

Program gather(const Request& request) {
  const int root = request.root;
  Program p = request.program({.max_blocks = 1});
  p.on(root).copy(p.output(root)[root], p.input(root));
  for (const int q : request.peers_of(root)) p.on(q).put(p.output(root)[q], p.input(q));
  return p;
}

Program scatter(const Request& request) {
  const int root = request.root;
  Program p = request.program({.max_blocks = 1});
  for (const int q : request.peers_of(root)) p.on(root).put(p.output(q), p.input(root)[q]);
  p.on(root).copy(p.output(root), p.input(root)[root]);
  return p;
}

}  // namespace sennit::collective
