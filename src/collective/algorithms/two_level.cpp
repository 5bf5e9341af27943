// Each node has an owner for each chunk. It sums the chunk over its node, trades that sum with the
// other nodes' owners, and hands the total to its node. The last node may be short.
#include <algorithm>
#include <cmath>

#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

Program allreduce_two_level(const Request& request) {
  const int n = std::max(request.ranks, 1);
  const int per_node = request.ranks_per_node > 0 ? std::min(request.ranks_per_node, n)
                                                  : static_cast<int>(std::ceil(std::sqrt(n)));
  const int nodes = (n - 1) / per_node + 1;
  Program p = request.program({.chunks = per_node, .in_place = true});

  for (int c = 0; c < per_node; ++c) {
    const auto owner = [&](int node) {
      return node * per_node + c % std::min(per_node, n - node * per_node);
    };
    const auto sum = [&](int node) { return p.input(owner(node))[c]; };
    for (int r = 0; r < n; ++r) {
      if (r != owner(r / per_node)) p.on(owner(r / per_node)).add(sum(r / per_node), p.input(r)[c]);
    }

    // Every owner adds the nodes' sums in one order, so that all get the same bits.
    std::vector<std::vector<Chunks>> terms(nodes);
    for (int from = 0; from < nodes; ++from) {
      for (int to = 0; to < nodes; ++to) {
        terms[to].push_back(to == from ? sum(to) : p.scratch(owner(to), 1));
        if (to != from) p.on(owner(from)).put(terms[to][from], sum(from), Via::Port);
      }
    }
    for (int node = 0; node < nodes; ++node) p.on(owner(node)).reduce(sum(node), terms[node]);

    for (int r = 0; r < n; ++r) {
      if (r != owner(r / per_node)) p.on(owner(r / per_node)).put(p.input(r)[c], sum(r / per_node));
    }
  }
  return p;
}

}  // namespace sennit::collective
