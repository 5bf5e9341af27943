#include "support/threads/openmp_team.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cfenv>
#include <fstream>
#include <string>

#include "support/process/fork.hpp"
#include "support/threads/other_threads.hpp"

namespace sennit {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Then our own workers are tried again, in case the program has left OpenMP.
constexpr auto time_borrowed = 500ms;
constexpr auto time_between_looks = 50ms;
/// A team waits for all its threads, so it is no use while something else has their cores.
constexpr auto longest_wait = 1ms;
constexpr auto time_after_failure = 10s;
constexpr int most_long_waits = 8;

/// GCC's, LLVM's and Intel's runtimes all have these.
struct Runtime {
  void (*parallel)(void (*)(void*), void*, unsigned, unsigned) = nullptr;
  int (*thread_number)() = nullptr;
  int (*most_threads)() = nullptr;
  int (*level)() = nullptr;
  int (*pause)(int) = nullptr;
};

struct OfThread {
  Runtime runtime;
  Clock::time_point until;  // of borrowing, or else of not looking
  int long_waits = 0;
  nlink_t threads = 0;  // in the process, when the team was counted
  int team = 0;
};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is a constant
constinit thread_local OfThread of_thread;

/// A Python module's runtime is not among the global symbols, so it is found by its file's name.
Runtime find_runtime() {
  const char* path = nullptr;
  const auto visit = [](dl_phdr_info* info, std::size_t /*size*/, void* found) {
    std::string_view name = info->dlpi_name;
    name.remove_prefix(name.rfind('/') + 1);
    if (!name.starts_with("libgomp") && !name.starts_with("libomp") && !name.starts_with("libiomp"))
      return 0;
    *static_cast<const char**>(found) = info->dlpi_name;
    return 1;
  };
  dl_iterate_phdr(visit, static_cast<void*>(&path));
  void* library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  Runtime runtime;
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    return (function = reinterpret_cast<Function*>(dlsym(library, name))) != nullptr;
  };
  const bool is_whole = library && find(runtime.parallel, "GOMP_parallel") &&
                        find(runtime.thread_number, "omp_get_thread_num") &&
                        find(runtime.most_threads, "omp_get_max_threads") &&
                        find(runtime.level, "omp_get_level") &&
                        find(runtime.pause, "omp_pause_resource_all");
  return is_whole ? runtime : Runtime();
}

/// It changes whenever their number does.
nlink_t threads_in_process() {
  static const int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  struct stat status{};
  return fstat(folder, &status) == 0 ? status.st_nlink : 0;
}

/// Whether a sleeping thread may be one of the runtime's.
bool may_sleep_in(const Runtime& runtime, const std::string& folder) {
  std::string call;
  if (!std::getline(std::ifstream(folder + "/syscall"), call) ||
      call.find(" 0x") == std::string::npos)
    return true;
  Dl_info own{}, its{};
  dladdr(reinterpret_cast<void*>(runtime.parallel), &own);
  const auto* place =
      std::bit_cast<const void*>(std::stoull(call.substr(call.rfind(' ')), nullptr, 16));
  return dladdr(place, &its) != 0 && its.dli_fbase == own.dli_fbase;
}

/// GCC's runtime ends the threads that a smaller team does not need, and their `threadprivate`
/// variables with them. So a team is borrowed only if it spins, and has the usual size.
bool has_spinning_team(const Runtime& runtime) {
  int running = 0, asleep = 0;
  for (const pid_t thread : other_threads()) {
    const std::string folder = "/proc/self/task/" + std::to_string(thread);
    std::string status;
    std::getline(std::ifstream(folder + "/stat"), status);
    if (status.find("(sennit) ") != std::string::npos) continue;
    const bool runs = status.find(") R ") != std::string::npos;
    running += runs ? 1 : 0;
    asleep += !runs && may_sleep_in(runtime, folder) ? 1 : 0;
  }
  return running > 0 && running + asleep + 1 == runtime.most_threads();
}

/// GCC's runtime hangs in a child that was forked with a team standing. So no child uses one, and
/// we leave none standing that the program did not start itself.
std::atomic<bool> is_forked_child{false};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the lambda is only stored
const detail::InChild notes_fork([]() noexcept { is_forked_child = true; });

bool has_standing_team(const Runtime& runtime) {
  constexpr int softly = 1;
  const detail::NoFork meanwhile;
  const ThreadIds before = other_threads();
  std::atomic<int> started{0};
  auto look = [&] {
    if (runtime.thread_number() > 0 && !before.contains(gettid())) ++started;
  };
  runtime.parallel([](void* each) { (*static_cast<decltype(look)*>(each))(); }, &look, 0, 0);
  if (started + 1 == runtime.most_threads()) runtime.pause(softly);
  return started == 0;
}

}  // namespace

bool OpenMpTeam::decide() {
  OfThread& own = of_thread;
  const Clock::time_point now = Clock::now();
  if (is_borrowing) {
    const bool has_failed = own.long_waits > most_long_waits || is_forked_child;
    if (now < own.until && !has_failed && threads_in_process() == own.threads &&
        own.runtime.most_threads() == own.team)
      return own.runtime.level() == 0;
    own.until = has_failed ? now + time_after_failure : now;
    is_crowded_ = is_borrowing = false;
    return false;
  }
  is_crowded_ = false;
  if (now < own.until || is_forked_child) return false;
  own.until = now + time_between_looks;
  const Runtime runtime = own.runtime.parallel ? own.runtime : find_runtime();
  if (!runtime.parallel || runtime.level() > 0 || runtime.most_threads() < 2 ||
      !has_spinning_team(runtime))
    return false;
  is_borrowing = has_standing_team(runtime);
  own = {runtime, is_borrowing ? now + time_borrowed : now + time_after_failure, 0,
         threads_in_process(), runtime.most_threads()};
  return is_borrowing;
}

void OpenMpTeam::run(detail::FunctionRef<void(int)> work) {
  struct Region {
    detail::FunctionRef<void(int)> work;
    int (*thread_number)();
    Clock::time_point ended;
    femode_t mode;  // the program may have set its threads to flush to zero
  } region{work, of_thread.runtime.thread_number};
  fegetmode(&region.mode);
  const auto on_each = [](void* data) {
    Region& shared = *static_cast<Region*>(data);
    const int number = shared.thread_number();
    femode_t own;
    fegetmode(&own);
    fesetmode(&shared.mode);
    shared.work(number);
    fesetmode(&own);
    if (number == 0) shared.ended = Clock::now();
  };
  // With the team's usual size, no thread is made or ended.
  of_thread.runtime.parallel(on_each, &region, 0, 0);
  if (Clock::now() - region.ended > longest_wait) ++of_thread.long_waits;
}

}  // namespace sennit
