#include "support/threads/topology.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace {

using Cpus = std::vector<int>;
using sennit::Topology;

Cpus first_cpus(int count) {
  Cpus cpus(count);
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

Topology synthetic(const char* description, const Cpus& cpus) {
  setenv("HWLOC_SYNTHETIC", description, 1);
  Topology topology(cpus);
  unsetenv("HWLOC_SYNTHETIC");
  return topology;
}

/// By thread: the first of its CPUs, or -1 if it is not placed.
Cpus placement(const Topology& topology, int threads) {
  Cpus firsts;
  for (int thread = 0; thread < threads; ++thread) {
    const auto cpus = topology.cpus_for(thread, threads);
    firsts.push_back(cpus.empty() ? -1 : cpus.front());
  }
  return firsts;
}

constexpr const char* two_sockets =
    "pack:2 [numa] l3:1(size=33554432) l2:2(size=1048576) core:1 pu:2";

TEST(Topology, HasTheCachesCoresAndNodes) {
  const Topology topology = synthetic(two_sockets, first_cpus(8));
  EXPECT_EQ(topology.last_level_cache_bytes, 32 << 20);
  EXPECT_EQ(topology.core_cache_bytes, 1 << 20);
  EXPECT_EQ(topology.cores, 4);
  EXPECT_EQ(topology.nodes, (std::vector<Cpus>{{0, 1, 2, 3}, {4, 5, 6, 7}}));
}

TEST(Topology, ACoreHasItsShareOfASharedSecondLevel) {
  const Topology topology = synthetic("l2:1(size=4194304) core:4 pu:1", first_cpus(4));
  EXPECT_EQ(topology.core_cache_bytes, 1 << 20);
  EXPECT_EQ(topology.last_level_cache_bytes, 8 << 20) << "a guess, as there is no third level";
}

TEST(Topology, NeighbouringThreadsShareANode) {
  const Topology topology = synthetic(two_sockets, first_cpus(8));
  EXPECT_EQ(placement(topology, 4), (Cpus{0, 0, 4, 4}));
  EXPECT_EQ(placement(topology, 10), (Cpus{0, 0, 0, 0, 0, 4, 4, 4, 4, 4}));
}

TEST(Topology, NodesGetThreadsByTheCpusThatTheProcessHasThere) {
  const Topology topology = synthetic("pack:3 [numa] core:4 pu:1", {1, 2, 3, 8, 99});
  EXPECT_EQ(placement(topology, 4), (Cpus{1, 1, 1, 8}));
}

TEST(Topology, FollowsCpusThatAreNumberedAcrossSockets) {
  const Topology topology = synthetic("pack:2 [numa] core:2 pu:1(indexes=0,2,1,3)", first_cpus(4));
  EXPECT_EQ(topology.nodes, (std::vector<Cpus>{{0, 2}, {1, 3}}));
}

TEST(Topology, ASecondKindOfMemoryIsNoNodeOfItsOwn) {
  EXPECT_EQ(synthetic("pack:2 [numa] [numa] core:2 pu:1", first_cpus(4)).nodes.size(), 2U);
}

TEST(Topology, LeavesOneNodeAndSmallPoolsToTheSystem) {
  EXPECT_EQ(placement(synthetic(two_sockets, {4, 5, 6, 7}), 2), (Cpus{-1, -1}));
  EXPECT_EQ(placement(synthetic(two_sockets, first_cpus(8)), 2), (Cpus{-1, -1}));
}

}  // namespace
