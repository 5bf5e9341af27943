#include "tune/worker/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "backend/cuda/driver/device.hpp"
#include "support/process/library_folder.hpp"
#include "support/process/limits.hpp"
#include "support/settings.hpp"
#include "tune/worker/wire.hpp"

namespace sennit::tune {
namespace {

std::vector<std::string> environment() {
  constexpr std::array dropped{"SENNIT_", "OMPI_",  "PMI",  "MPI_", "HYDRA_",
                               "PALS_",   "SLURM_", "OMP_", "GOMP_"};
  const Settings& in_force = settings();
  std::vector<std::string> variables{fmt::format("SENNIT_THREADS={}", in_force.threads),
                                     fmt::format("SENNIT_VECTOR_BITS={}", in_force.vector_bits),
                                     "SENNIT_CACHE_DIR=" + in_force.cache_dir};
  if (in_force.on_gpu()) {
    variables.emplace_back("SENNIT_BACKEND=cuda");
    variables.push_back(fmt::format("SENNIT_GPU={}", backend::cuda::Device::get().ordinal));
  }
  for (char** entry = environ; entry && *entry; ++entry) {
    const std::string_view variable = *entry;
    if (std::ranges::none_of(dropped,
                             [&](const char* start) { return variable.starts_with(start); }))
      variables.emplace_back(variable);
  }
  return variables;
}

}  // namespace

pid_t spawn_worker(int socket, int snapshot) {
  std::vector<std::string> variables = environment();
  std::vector<char*> pointers(variables.size() + 1);
  std::ranges::transform(variables, pointers.begin(),
                         [](std::string& text) { return text.data(); });
  std::string path = library_folder / "sennit-tune-worker";
  const std::array<char*, 2> arguments{path.data(), nullptr};

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&files, standard, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_adddup2(&files, socket, worker_socket);
  posix_spawn_file_actions_adddup2(&files, snapshot, worker_snapshot);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t process = 0;
  const int error =
      posix_spawn(&process, path.c_str(), &files, &attributes, arguments.data(), pointers.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail("{} cannot be started: {}", path, std::generic_category().message(error));

  cpu_set_t cpus;  // this thread's own may have been narrowed
  CPU_ZERO(&cpus);
  for (const int cpu : allowed_cpus()) CPU_SET(cpu, &cpus);
  sched_setaffinity(process, sizeof cpus, &cpus);
  return process;
}

}  // namespace sennit::tune
