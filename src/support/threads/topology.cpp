#include "support/threads/topology.hpp"

#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "support/process/limits.hpp"

namespace sennit {

Topology::Topology(std::span<const int> cpus) {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) return;
  // Destroying the topology straight away unloads hwloc's plug-ins from the user's process.
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine,
                                                                          hwloc_topology_destroy);
  hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(machine) != 0) return;

  std::set<std::int64_t> last_levels, second_levels;
  std::set<hwloc_obj_t> all_cores;
  std::map<unsigned, std::vector<int>> by_node;
  for (const int cpu : cpus) {
    hwloc_obj* const own = hwloc_get_pu_obj_by_os_index(machine, cpu);
    if (!own) continue;
    const auto above = [&](hwloc_obj_type_t type) {
      return hwloc_get_ancestor_obj_by_type(machine, type, own);
    };
    all_cores.insert(above(HWLOC_OBJ_CORE) ? above(HWLOC_OBJ_CORE) : own);
    if (const hwloc_obj* cache = above(HWLOC_OBJ_L3CACHE); cache && cache->attr->cache.size > 0)
      last_levels.insert(static_cast<std::int64_t>(cache->attr->cache.size));
    if (const hwloc_obj* cache = above(HWLOC_OBJ_L2CACHE); cache && cache->attr->cache.size > 0) {
      const int sharing =
          hwloc_get_nbobjs_inside_cpuset_by_type(machine, cache->cpuset, HWLOC_OBJ_CORE);
      second_levels.insert(static_cast<std::int64_t>(cache->attr->cache.size) /
                           std::max(sharing, 1));
    }
    // The first node is the nearest. Any others are other kinds of memory.
    if (const hwloc_obj* node = hwloc_get_next_obj_covering_cpuset_by_type(
            machine, own->cpuset, HWLOC_OBJ_NUMANODE, nullptr))
      by_node[node->logical_index].push_back(cpu);
  }
  if (hwloc_topology_is_thissystem(machine)) {  // for a sandbox whose /sys lists no caches
    last_level_cache_bytes = std::max(last_level_cache_bytes, sysconf(_SC_LEVEL3_CACHE_SIZE));
    core_cache_bytes = std::max(core_cache_bytes, sysconf(_SC_LEVEL2_CACHE_SIZE));
  }
  if (!last_levels.empty()) last_level_cache_bytes = *last_levels.begin();
  if (!second_levels.empty()) core_cache_bytes = *second_levels.begin();
  cores = static_cast<int>(all_cores.size());
  for (auto& [index, members] : by_node) nodes.push_back(std::move(members));
}

const Topology& Topology::get() {
  static const auto* const own = new Topology(allowed_cpus());
  return *own;
}

std::span<const int> Topology::cpus_for(int thread, int threads) const {
  if (nodes.size() < 2 || 2 * threads <= cores) return {};
  std::size_t place = 0;  // among all the nodes' CPUs
  for (const std::vector<int>& node : nodes) place += node.size();
  place = place * thread / threads;
  auto node = nodes.begin();
  for (; place >= node->size(); ++node) place -= node->size();
  return *node;
}

}  // namespace sennit
