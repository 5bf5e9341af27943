#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "collective/algorithms/algorithms.hpp"
#include "collective/limits.hpp"
#include "support/error.hpp"

namespace sennit::collective {
namespace {

struct Entry {
  Algorithm algorithm;
  Program (*write)(const Request&);
};

using enum Collective;

constexpr auto catalogue = std::to_array<Entry>({
    {{"allreduce_allpairs", AllReduce, "each rank sums one chunk from all, and puts it to all"},
     allreduce_allpairs},
    {{"allreduce_allpairs_get", AllReduce, "each rank sums one chunk from all, and all get it"},
     allreduce_allpairs_get},
    {{"allreduce_allpairs_packet", AllReduce,
      "all-pairs with packets and no signals, for small messages"},
     allreduce_allpairs_packet},
    {{"allreduce_nvls", AllReduce, "each rank has the switch sum one chunk, and multicast it"},
     allreduce_nvls},
    {{"allreduce_ring", AllReduce,
      "each chunk goes round once to be summed, and once to be shared"},
     allreduce_ring},
    {{"allreduce_halving_doubling", AllReduce, "logarithmic steps; sums in the fixed tree"},
     allreduce_halving_doubling},
    {{"allreduce_doubling", AllReduce, "half as many steps, on whole messages; in the fixed tree"},
     allreduce_doubling},
    {{"allreduce_two_level", AllReduce, "memory within nodes, and ports between them"},
     allreduce_two_level},
    {{"allgather", AllGather, "each rank puts its share to all"}, allgather},
    {{"reducescatter", ReduceScatter, "each rank sums its share from all"}, reducescatter},
    {{"reducescatter_tree", ReduceScatter, "the same out of place, and in the fixed tree"},
     reducescatter_tree},
    {{"alltoall", AllToAll, "each rank puts a share to each"}, alltoall},
    {{"broadcast", Broadcast, "a binomial tree from the root"}, broadcast},
    {{"reduce", Reduce, "towards the root, in the fixed tree"}, reduce_tree},
    {{"gather", Gather, "each rank puts its share to the root"}, gather},
    {{"scatter", Scatter, "the root puts a share to each"}, scatter},
    {{"sendrecv", SendRecv, "each rank puts to the next, through a port"}, sendrecv},
    {{"sendrecv_packet", SendRecv, "the same with packets"}, sendrecv_packet},
});

}  // namespace

std::vector<Algorithm> algorithms() {
  std::vector<Algorithm> all(catalogue.size());
  std::ranges::transform(catalogue, all.begin(), &Entry::algorithm);
  return all;
}

Plan build(std::string_view algorithm, int ranks, const AlgorithmOptions& options) {
  std::vector<std::string_view> names;
  for (const auto& [known, write] : catalogue) {
    names.push_back(known.name);
    if (known.name != algorithm) continue;
    if (options.ranks_per_node < 0) fail("the ranks per node cannot be {}", options.ranks_per_node);
    if (ranks < 1 || ranks > most::ranks)
      fail("the ranks must be from 1 to {}, not {}", most::ranks, ranks);
    const bool has_root = known.collective >= Broadcast && known.collective != SendRecv;
    if (options.root != 0 && !has_root) fail("{} has no root", algorithm);
    if (options.ranks_per_node != 0 && write != allreduce_two_level)
      fail("{} knows nothing of nodes", algorithm);
    // MSCCL++ caches a plan by its name, so each variant needs its own.
    std::string name = fmt::format("{}_{}x{}", algorithm, ranks, options.instances);
    if (options.root != 0) name += fmt::format("_root{}", options.root);
    if (options.ranks_per_node != 0) name += fmt::format("_node{}", options.ranks_per_node);
    return write({options, name, known.collective, ranks}).compile();
  }
  fail("there is no algorithm \"{}\"; there are: {}", algorithm, fmt::join(names, ", "));
}

}  // namespace sennit::collective
