// What the machine has, and how much of it this process may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace sennit {

/// The CPUs that this process was given.
const std::vector<int>& allowed_cpus();

/// The least of the affinity, the cgroup quota and this MPI rank's share of the node.
int available_threads();

/// The tightest CPU quota on `group` and its ancestors under `root`, rounded up to whole CPUs.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root, std::filesystem::path group);

int host_vector_bits();
bool host_has_fma();
std::int64_t last_level_cache_bytes();
/// The second level: the largest that a core has to itself.
std::int64_t core_cache_bytes();

}  // namespace sennit
