// All-reduce in two steps: rank r sums chunk r of every rank, and then every rank learns that sum.
#include <numeric>

#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

Program allreduce_allpairs(const Request& request) {
  Program p = request.program({.chunks = request.ranks, .in_place = true});
  for (int r = 0; r < request.ranks; ++r) {
    const Chunks mine = p.input(r)[r];
    for (const int q : request.peers_of(r)) p.on(r).add(mine, p.input(q)[r]);
    for (const int q : request.peers_of(r)) p.on(r).put(p.input(q)[r], mine);
  }
  return p;
}

Program allreduce_allpairs_get(const Request& request) {
  Program p = request.program({.chunks = request.ranks, .in_place = true, .max_blocks = 1});
  for (int r = 0; r < request.ranks; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).add(p.input(r)[r], p.input(q)[r]);
  }
  for (int r = 0; r < request.ranks; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).get(p.input(r)[q], p.input(q)[q]);
  }
  return p;
}

Program allreduce_allpairs_packet(const Request& request) {
  const int n = request.ranks;
  Program p = request.program({.chunks = n, .in_place = true});
  std::vector<Chunks> terms;  // on each rank, a chunk from each
  std::vector<Chunks> sums;
  for (int r = 0; r < n; ++r) {
    terms.push_back(p.packets(r, n));
    sums.push_back(p.packets(r, n));
  }
  for (int r = 0; r < n; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).put(terms[q][r], p.input(r)[q]);
  }
  for (int r = 0; r < n; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).add(p.input(r)[r], terms[r][q]);
    for (const int q : request.peers_of(r)) p.on(r).put(sums[q][r], p.input(r)[r]);
  }
  for (int r = 0; r < n; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).copy(p.input(r)[q], sums[r][q]);
  }
  return p;
}

Program allreduce_nvls(const Request& request) {
  Program p = request.program({.chunks = request.ranks, .in_place = true});
  if (request.ranks == 1) return p;
  std::vector<int> everyone(request.ranks);
  std::iota(everyone.begin(), everyone.end(), 0);
  for (const int r : everyone) {
    const Chunks mine = p.input(r)[r];
    p.on(r).load_reduce(mine, mine, everyone);
    p.on(r).store(mine, mine, everyone);
  }
  return p;
}

}  // namespace sennit::collective
