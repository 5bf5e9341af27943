#include "support/threads/openmp_team.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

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
};
thread_local OfThread of_thread;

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

/// Of this process, and not one of ours.
bool is_any_other_thread_running() {
  for (const pid_t thread : other_threads()) {
    std::string status;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
    if (status.find(") R ") != std::string::npos && status.find("(sennit) ") == std::string::npos)
      return true;
  }
  return false;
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
  std::atomic<bool> is_new{false};
  auto look = [&] {
    if (runtime.thread_number() > 0 && !before.contains(gettid())) is_new = true;
  };
  runtime.parallel([](void* each) { (*static_cast<decltype(look)*>(each))(); }, &look, 0, 0);
  if (is_new) runtime.pause(softly);
  return !is_new;
}

}  // namespace

bool OpenMpTeam::decide() {
  OfThread& own = of_thread;
  const Clock::time_point now = Clock::now();
  if (is_borrowing) {
    const bool has_failed = own.long_waits > most_long_waits || is_forked_child;
    if (now < own.until && !has_failed) return own.runtime.level() == 0;
    own.until = has_failed ? now + time_after_failure : now;
    is_crowded_ = is_borrowing = false;
    return false;
  }
  is_crowded_ = false;
  if (now < own.until || is_forked_child) return false;
  own.until = now + time_between_looks;
  const Runtime runtime = own.runtime.parallel ? own.runtime : find_runtime();
  if (!runtime.parallel || runtime.level() > 0 || runtime.most_threads() < 2 ||
      !is_any_other_thread_running())
    return false;
  is_borrowing = has_standing_team(runtime);
  own = {runtime, is_borrowing ? now + time_borrowed : now + time_after_failure};
  return is_borrowing;
}

void OpenMpTeam::run(detail::FunctionRef<void(int)> work) {
  struct Region {
    detail::FunctionRef<void(int)> work;
    int (*thread_number)();
    Clock::time_point ended;
  } region{work, of_thread.runtime.thread_number};
  const auto on_each = [](void* data) {
    Region& shared = *static_cast<Region*>(data);
    const int number = shared.thread_number();
    shared.work(number);
    if (number == 0) shared.ended = Clock::now();
  };
  // With the team's usual size, no thread is made or ended.
  of_thread.runtime.parallel(on_each, &region, 0, 0);
  if (Clock::now() - region.ended > longest_wait) ++of_thread.long_waits;
}

}  // namespace sennit
