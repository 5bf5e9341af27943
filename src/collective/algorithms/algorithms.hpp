// Each moves data and no more: the compiler places the blocks, and synchronises them.
#pragma once

#include <string>

#include "sennit/collective/algorithms.hpp"
#include "sennit/collective/program.hpp"

namespace sennit::collective {

struct Request : AlgorithmOptions {
  std::string name;
  Collective collective;
  int ranks;

  [[nodiscard]] Program program(Options options) const {
    options.instances = instances;
    options.root = root;
    return {name, collective, ranks, options};
  }

  /// Starting from the next, so that the ranks do not all turn to the same peer at once.
  [[nodiscard]] std::vector<int> peers_of(int rank) const {
    std::vector<int> peers;
    for (int step = 1; step < ranks; ++step) peers.push_back((rank + step) % ranks);
    return peers;
  }
};

Program allreduce_allpairs(const Request& request);
Program allreduce_allpairs_get(const Request& request);
Program allreduce_allpairs_packet(const Request& request);
Program allreduce_nvls(const Request& request);
Program allreduce_ring(const Request& request);
Program allreduce_halving_doubling(const Request& request);
Program allreduce_doubling(const Request& request);
Program allreduce_two_level(const Request& request);
Program allgather(const Request& request);
Program reducescatter(const Request& request);
Program reducescatter_tree(const Request& request);
Program alltoall(const Request& request);
Program broadcast(const Request& request);
Program reduce_tree(const Request& request);
Program gather(const Request& request);
Program scatter(const Request& request);
Program sendrecv(const Request& request);
Program sendrecv_packet(const Request& request);

}  // namespace sennit::collective
