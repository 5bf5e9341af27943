#include "tune/worker/worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "support/instruction_set.hpp"
#include "support/process/library_folder.hpp"
#include "support/process/limits.hpp"
#include "support/settings.hpp"

namespace sennit::tune {
namespace {

constexpr int milliseconds_between_looks = 50;
constexpr std::uint32_t longest_answer = 64 << 20;
constexpr std::int64_t spare_bytes = std::int64_t{1} << 30;

std::int64_t resident_bytes(pid_t process) {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

std::string describe_signal(int number) {
  const char* name = sigabbrev_np(number);
  return name ? fmt::format("SIG{}", name) : fmt::format("signal {}", number);
}

std::vector<std::string> environment(int gpu) {
  constexpr std::array dropped{"SENNIT_", "OMPI_",  "PMI",  "MPI_", "HYDRA_",
                               "PALS_",   "SLURM_", "OMP_", "GOMP_"};
  const Settings& in_force = settings();
  std::vector<std::string> variables{fmt::format("SENNIT_THREADS={}", in_force.threads),
                                     fmt::format("SENNIT_VECTOR_BITS={}", in_force.vector_bits),
                                     fmt::format("SENNIT_CPU={}", older_cpu()),
                                     "SENNIT_CACHE_DIR=" + in_force.cache_dir};
  if (gpu >= 0) {
    variables.emplace_back("SENNIT_BACKEND=cuda");
    variables.push_back(fmt::format("SENNIT_GPU={}", gpu));
  }
  for (char** entry = environ; entry && *entry; ++entry) {
    const std::string_view variable = *entry;
    if (std::ranges::none_of(dropped,
                             [&](const char* start) { return variable.starts_with(start); }))
      variables.emplace_back(variable);
  }
  return variables;
}

/// Starts the executable that is installed beside this library, as the leader of a new session. It
/// gets this process's CPUs and settings, but no terminal, and nothing of a launcher's.
pid_t spawn_worker(int socket, const Snapshot& snapshot) {
  std::vector<std::string> variables = environment(snapshot.gpu);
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
  posix_spawn_file_actions_adddup2(&files, snapshot.file.get(), worker_snapshot);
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

}  // namespace

Worker::Worker(const Snapshot& snapshot, const std::function<bool()>& should_stop)
    : most_bytes_(snapshot.bytes + 2 * snapshot.bytes_for_worker + snapshot.bytes_for_driver +
                  spare_bytes),
      should_stop_(should_stop) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  socket_ = Descriptor(ends[0]).raised();
  const Descriptor its_end = Descriptor(ends[1]).raised();
  if (!socket_ || !its_end) fail("a worker cannot be started: {}", last_system_error());
  process_ = spawn_worker(its_end.get(), snapshot);
}

std::optional<int> Worker::end() noexcept {
  const pid_t process = std::exchange(process_, 0);
  if (process == 0) return {};
  kill(-process, SIGKILL);
  int status = 0;
  pid_t reaped = 0;
  do {
    reaped = waitpid(process, &status, 0);
  } while (reaped < 0 && errno == EINTR);
  return reaped == process ? std::optional(status) : std::nullopt;
}

void Worker::give_up(Cause cause, const std::string& detail) {
  end();
  throw Mishap(cause, detail);
}

void Worker::give_up_on_silence() {
  const std::optional<int> status = end();
  if (status && WIFEXITED(*status))
    throw Mishap(Cause::Crashed,
                 fmt::format("its worker exited with status {}", WEXITSTATUS(*status)));
  // Nothing that a candidate does is answered with SIGKILL, but taking too much memory.
  if (status && WTERMSIG(*status) == SIGKILL)
    throw Mishap(Cause::OutOfMemory, "its worker was killed");
  throw Mishap(Cause::Crashed, status ? describe_signal(WTERMSIG(*status)) : "its worker ended");
}

void Worker::await(short event) {
  for (pollfd socket{socket_.get(), event, 0};;) {
    if (should_stop_ && should_stop_()) throw Interrupted();
    if (poll(&socket, 1, milliseconds_between_looks) > 0) return;
    if (resident_bytes(process_) > most_bytes_)
      give_up(Cause::OutOfMemory, fmt::format("it took over {} MiB", most_bytes_ >> 20));
    if (seconds_since(asked_) > seconds_allowed_)
      give_up(Cause::Hung, fmt::format("no answer within {:.1f} s", seconds_allowed_));
  }
}

void Worker::ask(Word word, std::string_view request, double seconds) {
  asked_ = Clock::now();
  seconds_allowed_ = seconds;
  const std::string bytes = framed(word, request);
  for (std::size_t at = 0; at < bytes.size();) {
    await(POLLOUT);
    const ssize_t sent =
        send(socket_.get(), bytes.data() + at, bytes.size() - at, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EINTR && errno != EAGAIN) return;  // the answer will say why
    at += std::max<ssize_t>(sent, 0);
  }
}

void Worker::receive(void* to, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes;) {
    await(POLLIN);
    const ssize_t got = recv(socket_.get(), static_cast<char*>(to) + at, bytes - at, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) give_up_on_silence();
    at += std::max<ssize_t>(got, 0);
  }
}

std::string Worker::answer_bytes() {
  Heading heading;
  receive(&heading, sizeof heading);
  if (heading.word == Word::Signalled)
    give_up(Cause::Crashed, describe_signal(static_cast<int>(heading.bytes)));
  if (heading.word == Word::NoMemory) give_up(Cause::OutOfMemory, "an allocation failed");
  if (heading.word == Word::Overran) give_up(Cause::Wrong, "it wrote outside a buffer");
  if (heading.word < Word::Done || heading.word > Word::BrokeGpu || heading.bytes > longest_answer)
    give_up(Cause::Other, "its worker answered with junk");
  std::string bytes(heading.bytes, '\0');
  receive(bytes.data(), bytes.size());
  if (heading.word != Word::Done)
    give_up(heading.word == Word::Threw ? Cause::Other : Cause::Crashed, bytes);
  return bytes;
}

}  // namespace sennit::tune
