// Whether this process's other threads can do anything before this one does.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>

namespace sennit {

using ThreadIds = std::set<pid_t>;
ThreadIds other_threads();

/// While it lives, its thread waits for another of this process, though it may wake to poll.
class AwaitsThread {
 public:
  AwaitsThread();
  AwaitsThread(const AwaitsThread&) = delete;
  AwaitsThread& operator=(const AwaitsThread&) = delete;
  ~AwaitsThread();
};

/// False if it runs, or waits for input or for a time; true if it sleeps until another wakes it, or
/// if Linux does not tell.
bool may_await_thread(pid_t thread);

/// How often each sleeping thread has slept. Equal counts show that none woke between two looks.
using SleepCounts = std::map<pid_t, std::int64_t>;

/// Empty unless every other thread sleeps until a thread of this process wakes it. `services` are
/// libraries' own threads, which may also wait for input. Empty too where Linux does not tell.
std::optional<SleepCounts> others_asleep(const ThreadIds& services);

}  // namespace sennit
