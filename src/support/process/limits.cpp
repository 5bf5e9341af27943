#include "support/process/limits.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

namespace sennit {
namespace {

// OMP_PROC_BIND narrows the main thread to one CPU before main() starts. OpenMP's list of places
// still shows what the process was given.
void add_openmp_places(std::set<int>& cpus) {
  const auto places = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(RTLD_DEFAULT, "omp_get_place_num_procs"));
  const auto members =
      reinterpret_cast<void (*)(int, int*)>(dlsym(RTLD_DEFAULT, "omp_get_place_proc_ids"));
  if (!places || !size || !members) return;
  for (int place = 0; place < places(); ++place) {
    std::vector<int> ids(size(place));
    members(place, ids.data());
    cpus.insert(ids.begin(), ids.end());
  }
}

std::vector<int> read_allowed_cpus() {
  std::set<int> cpus;
  cpu_set_t mask;
  const bool known = sched_getaffinity(getpid(), sizeof mask, &mask) == 0;
  const long count = known ? CPU_SETSIZE : sysconf(_SC_NPROCESSORS_ONLN);
  for (int cpu = 0; cpu < count; ++cpu) {
    if (!known || CPU_ISSET(cpu, &mask)) cpus.insert(cpu);
  }
  if (std::getenv("OMP_PROC_BIND") || std::getenv("OMP_PLACES") ||
      std::getenv("GOMP_CPU_AFFINITY")) {
    add_openmp_places(cpus);
  }
  return {cpus.begin(), cpus.end()};
}

std::optional<int> quota_of(const std::filesystem::path& folder) {
  std::int64_t quota = 0;  // stays so for "max"
  std::int64_t period = 0;
  if (std::ifstream version2(folder / "cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>((quota + period - 1) / period);
}

struct Cgroup {
  std::filesystem::path root;
  std::filesystem::path path;
};

std::vector<Cgroup> cgroups_of(const std::string& controller) {
  std::vector<Cgroup> found;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // number:controllers:path
    const auto first = line.find(':');
    const auto second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (controllers.empty() ||
        ("," + controllers + ",").find("," + controller + ",") != std::string::npos)
      found.push_back({"/sys/fs/cgroup/" + controllers, line.substr(second + 1)});
  }
  return found;
}

int limit_by_cgroup(int threads) {
  for (const auto& [root, path] : cgroups_of("cpu"))
    threads = std::min(threads, cgroup_cpu_quota(root, path).value_or(threads));
  return threads;
}

/// The first of these variables that is set.
std::optional<int> number_in(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name))
      return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return {};
}

/// Slurm lists the tasks of every node, as "4(x2),3". Only srun sets this; sbatch does not.
int slurm_tasks_on_node() {
  const char* list = std::getenv("SLURM_STEP_TASKS_PER_NODE");
  std::istringstream items(list ? list : "");
  long node = number_in({"SLURM_NODEID"}).value_or(0);
  for (std::string item; std::getline(items, item, ',');) {
    const std::size_t repeats = item.find("(x");
    node -= repeats == std::string::npos ? 1 : std::strtol(&item[repeats + 2], nullptr, 10);
    if (node < 0) return static_cast<int>(std::strtol(item.c_str(), nullptr, 10));
  }
  return number_in({"SLURM_STEP_NUM_NODES"}) == 1 ? number_in({"SLURM_STEP_NUM_TASKS"}).value_or(1)
                                                  : 1;
}

std::atomic<int> noted_rank{0};
std::atomic<int> noted_ranks{1};

/// The innermost launcher comes first: an mpirun inside a job uses srun to start its own daemons.
int launched_on_node() {
  if (std::getenv(torchrun)) return number_in({"LOCAL_WORLD_SIZE"}).value_or(1);
  return number_in({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"})
      .value_or(slurm_tasks_on_node());
}

int ranks_on_node() { return std::max(noted_ranks.load(), launched_on_node()); }

/// Those that a node's ranks share.
int cpus_on_node() {
  const auto online = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  const int of_step = slurm_tasks_on_node() > 1 ? number_in({"SLURM_CPUS_ON_NODE"}).value_or(0) : 0;
  return of_step > 0 ? std::min(of_step, online) : online;
}

}  // namespace

std::int64_t number_after(const std::filesystem::path& path, std::string_view wanted) {
  std::ifstream file(path);
  for (std::string word; file >> word && word != wanted;) {
  }
  std::int64_t number = 0;
  file >> number;
  return number;
}

const std::vector<int>& allowed_cpus() {
  static const auto* const cpus = new std::vector<int>(read_allowed_cpus());
  return *cpus;
}

std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root,
                                    std::filesystem::path group) {
  std::optional<int> least;
  for (group = group.relative_path();; group = group.parent_path()) {
    if (const auto quota = quota_of(root / group)) least = std::min(*quota, least.value_or(*quota));
    if (group.empty()) return least;
  }
}

int available_threads() {
  const int share = cpus_on_node() / ranks_on_node();
  return std::max(1, limit_by_cgroup(std::min(static_cast<int>(allowed_cpus().size()), share)));
}

std::int64_t available_memory_bytes() {
  std::int64_t bytes = number_after("/proc/meminfo", "MemAvailable:") << 10;
  if (bytes == 0) bytes = std::int64_t{sysconf(_SC_AVPHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  for (const auto& [root, own] : cgroups_of("memory")) {
    for (std::filesystem::path group = own.relative_path();; group = group.parent_path()) {
      std::int64_t limit = 0;  // stays so for "max"
      std::ifstream(root / group / "memory.max") >> limit;
      if (limit == 0) std::ifstream(root / group / "memory.limit_in_bytes") >> limit;
      std::int64_t used = 0;  // the rest is cache, which can be dropped
      for (const char* kind : {"anon", "shmem", "total_rss"})
        used += limit > 0 ? number_after(root / group / "memory.stat", kind) : 0;
      if (limit > 0) bytes = std::clamp<std::int64_t>(limit - used, 0, bytes);
      if (group.empty()) break;
    }
  }
  return bytes / ranks_on_node();
}

void note_ranks_on_node(int rank, int ranks) {
  if (ranks <= noted_ranks) return;
  noted_rank = rank;
  noted_ranks = ranks;
}

int rank_on_node() {
  if (noted_ranks > launched_on_node()) return noted_rank;
  if (std::getenv(torchrun)) return number_in({"LOCAL_RANK"}).value_or(0);
  return number_in({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID",
                    "SLURM_LOCALID"})
      .value_or(0);
}

Job launched_job() {
  if (std::getenv(torchrun))
    return {torchrun, number_in({"RANK"}).value_or(0), number_in({"WORLD_SIZE"}).value_or(1)};
  for (const auto& [rank, size] : {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
                                   {"PALS_RANKID", "PALS_LOCAL_SIZE"}}) {
    if (const auto number = number_in({rank}))
      return {rank, *number, number_in({size}).value_or(1)};
  }
  // A batch script has SLURM_PROCID and SLURM_NTASKS too, but is one process.
  if (const int tasks = number_in({"SLURM_STEP_NUM_TASKS"}).value_or(1); tasks > 1)
    return {srun_without_pmi, number_in({srun_without_pmi}).value_or(0), tasks};
  return {};
}

std::filesystem::path path_for_this_rank(std::filesystem::path path) {
  if (const int rank = launched_job().rank; rank > 0 && !path.empty())
    path.replace_extension('.' + std::to_string(rank) + path.extension().string());
  return path;
}

bool is_oversubscribed() {
  static const int cpus = limit_by_cgroup(cpus_on_node());
  static const int launched = launched_on_node();
  return std::max(noted_ranks.load(std::memory_order_relaxed), launched) > cpus;
}

}  // namespace sennit
