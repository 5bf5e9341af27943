#include "support/threads/other_threads.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "support/process/fork.hpp"
#include "support/process/limits.hpp"

namespace sennit {
namespace {

detail::Mutex awaiting_mutex;

ThreadIds& awaiting_threads() {
  static auto* const threads = new ThreadIds;
  return *threads;
}

bool awaits_thread(pid_t thread) {
  const std::lock_guard lock(awaiting_mutex);
  return awaiting_threads().contains(thread);
}

/// The system call that a thread sleeps in.
struct SystemCall {
  explicit SystemCall(const std::filesystem::path& thread) {
    std::ifstream file(thread / "syscall");
    file >> number >> std::hex;
    for (std::uint64_t& argument : arguments) file >> argument;
    if (!file) number = -1;  // it says "running"
  }

  [[nodiscard]] bool awaits_input() const {
#if defined(SYS_poll)
    if (number == SYS_poll || number == SYS_epoll_wait || number == SYS_select) return true;
#endif
    return number == SYS_ppoll || number == SYS_epoll_pwait || number == SYS_pselect6;
  }

  [[nodiscard]] bool awaits_own_process(const ThreadIds& threads) const {
    const auto [address, operation, value, timeout] = arguments;
    // A futex that processes share is also how a thread is joined; it then holds that thread's id.
    const auto joined = static_cast<pid_t>(value);
    return number == SYS_futex && timeout == 0 &&
           ((operation & FUTEX_PRIVATE_FLAG) != 0 || joined == gettid() ||
            threads.contains(joined));
  }

  long number = -1;
  std::array<std::uint64_t, 4> arguments{};
};

bool is_cudas_own(const std::filesystem::path& thread) {
  std::string name;
  std::ifstream(thread / "comm") >> name;
  return name.starts_with("cuda");
}

}  // namespace

ThreadIds other_threads() {
  ThreadIds threads;
  std::error_code error;
  for (std::filesystem::directory_iterator at("/proc/self/task", error), end; !error && at != end;
       at.increment(error))
    threads.insert(std::stoi(at->path().filename()));
  threads.erase(gettid());
  return threads;
}

AwaitsThread::AwaitsThread() {
  const std::lock_guard lock(awaiting_mutex);
  awaiting_threads().insert(gettid());
}

AwaitsThread::~AwaitsThread() {
  const std::lock_guard lock(awaiting_mutex);
  awaiting_threads().erase(gettid());
}

bool may_await_thread(pid_t thread) {
  const std::filesystem::path folder = "/proc/self/task/" + std::to_string(thread);
  const SystemCall call(folder);
  return call.number == SYS_futex ? call.arguments.back() == 0 : !std::ifstream(folder / "syscall");
}

std::optional<SleepCounts> others_asleep(const ThreadIds& services) {
  if (access("/proc/self/task", R_OK) != 0) return {};
  const ThreadIds threads = other_threads();
  SleepCounts counts;
  for (const pid_t thread : threads) {
    if (awaits_thread(thread)) continue;
    const std::filesystem::path folder = "/proc/self/task/" + std::to_string(thread);
    const SystemCall call(folder);
    if (call.awaits_input() && (services.contains(thread) || is_cudas_own(folder))) continue;
    if (!call.awaits_own_process(threads)) return {};
    counts[thread] = number_after(folder / "status", "voluntary_ctxt_switches:");
  }
  return counts;
}

}  // namespace sennit
