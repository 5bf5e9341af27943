// How much of the machine this process may use: its CPUs, its cgroups, and its share as a rank.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace sennit {

/// For the files of /proc and /sys. 0 if the word is not in the file.
std::int64_t number_after(const std::filesystem::path& path, std::string_view wanted);

/// The CPUs that this process was given.
const std::vector<int>& allowed_cpus();

/// The least of the affinity, the cgroup quota and this MPI rank's share of the node.
int available_threads();

/// The tightest CPU quota on `group` and its ancestors under `root`, rounded up to whole CPUs.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root, std::filesystem::path group);

/// This rank's share of what the machine, and its cgroups, have free.
std::int64_t available_memory_bytes();

/// What a launcher such as mpirun has told this process.
struct Job {
  std::string_view launcher;  // the variable that shows it; empty if there is none
  int rank = 0;
  int size = 1;  // at least
};
Job launched_job();
/// The `launcher` of a task that srun has started with no sign of a PMI, by which MPI finds peers.
inline constexpr const char* srun_without_pmi = "SLURM_PROCID";

/// The `launcher` of a process that torchrun has started, which MPI knows nothing of.
inline constexpr const char* torchrun = "TORCHELASTIC_RUN_ID";
/// For ranks that have found each other with no launcher to say how many they are.
void note_ranks_on_node(int rank, int ranks);
/// Which of them this is, from 0.
int rank_on_node();

/// Each rank of a job but the first adds its number: "trace.1.json".
std::filesystem::path path_for_this_rank(std::filesystem::path path);

/// Whether this node's ranks outnumber its CPUs. It is cheap to ask.
bool is_oversubscribed();

}  // namespace sennit
