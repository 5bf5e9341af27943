// The collectives in which each rank has a share for, or from, each other.
#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

Program allgather(const Request& request) {
  Program p = request.program({.in_place = true, .max_blocks = 1});
  for (int r = 0; r < request.ranks; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).put(p.output(q)[r], p.input(r));
  }
  return p;
}

Program reducescatter(const Request& request) {
  Program p = request.program({.in_place = true});
  for (int r = 0; r < request.ranks; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).add(p.output(r), p.input(q)[r]);
  }
  return p;
}

Program reducescatter_tree(const Request& request) {
  const int n = request.ranks;
  Program p = request.program({.max_blocks = 1});
  std::vector<std::vector<Chunks>> terms(n);
  for (int r = 0; r < n; ++r) {
    for (int q = 0; q < n; ++q) {
      terms[r].push_back(q != r ? p.scratch(r, 1) : p.output(r));
      if (q != r) p.on(q).put(terms[r][q], p.input(q)[r]);
    }
  }
  for (int r = 0; r < n; ++r) {
    std::vector<Chunks> sums = terms[r];
    sums[r] = p.input(r)[r];
    for (int half = 1; half < n; half *= 2) {
      for (int low = 0; low + half < n; low += 2 * half) {
        const Chunks sum = 2 * half >= n ? p.output(r) : terms[r][low];
        p.on(r).reduce(sum, {sums[low], sums[low + half]});
        sums[low] = sum;
      }
    }
    if (n == 1) p.on(r).copy(p.output(r), p.input(r));
  }
  return p;
}

Program alltoall(const Request& request) {
  Program p = request.program({.max_blocks = 1});
  for (int r = 0; r < request.ranks; ++r) {
    p.on(r).copy(p.output(r)[r], p.input(r)[r]);
    for (const int q : request.peers_of(r)) p.on(r).put(p.output(q)[r], p.input(r)[q]);
  }
  return p;
}

}  // namespace sennit::collective
