// What the machine has: its caches and NUMA nodes, as hwloc finds them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sennit {

/// As seen from some of the CPUs. Where their caches differ, it has the smallest.
struct Topology {
  explicit Topology(std::span<const int> cpus);
  /// From this process's CPUs. The first call takes a few milliseconds.
  static const Topology& get();

  /// The CPUs for one thread of a pool: a whole node's. Neighbouring threads get the same node,
  /// since they get neighbouring data. Empty for one node, or for a pool that leaves half the cores
  /// to others; the system then balances the load better.
  [[nodiscard]] std::span<const int> cpus_for(int thread, int threads) const;

  std::int64_t last_level_cache_bytes = 8 << 20;
  std::int64_t core_cache_bytes = 512 << 10;  // a core's share of the second level
  int cores = 0;
  std::vector<std::vector<int>> nodes;  // the CPUs of each that has any
};

}  // namespace sennit
