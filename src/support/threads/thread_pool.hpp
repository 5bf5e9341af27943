#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include "sennit/detail/function_ref.hpp"
#include "support/process/fork.hpp"
#include "support/threads/interrupt.hpp"
#include "support/threads/openmp_team.hpp"
#include "support/threads/waiting.hpp"

namespace sennit {

/// For each thread that the library starts to call first. With no `cpus`, it may use all the
/// process's.
void prepare_own_thread(const char* name, std::span<const int> cpus = {});

/// Persistent workers that spin briefly, then sleep. Each thread starts on its own run of tasks,
/// which keeps the same data in the same cache from loop to loop, and then takes what others have
/// left, so that no job waits for a worker that is asleep or descheduled.
class ThreadPool {
 public:
  using Task = detail::FunctionRef<void(int)>;

  /// `threads` counts the caller of `run`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The process's pool, started on first use. A forked child starts its own.
  static ThreadPool& shared();

  /// Calls `task(0)` to `task(count - 1)` on up to `threads` threads, and waits. Allocates nothing.
  /// Tasks must not throw. Several threads may call it at once, and then share the workers. A task
  /// that calls it runs the new tasks itself.
  void run(int count, int threads, Task task) { run(count, threads, task, false); }
  /// The same for tasks that run only our own code, and so may run on OpenMP's threads.
  void run_kernels(int count, int threads, Task task) { run(count, threads, task, true); }

  /// While a Solo that is `wanted` lives, `run` on this thread uses no workers.
  class Solo {
   public:
    explicit Solo(bool wanted) { is_solo = is_solo || wanted; }
    Solo(const Solo&) = delete;
    Solo& operator=(const Solo&) = delete;
    ~Solo() { is_solo = before_; }

    [[nodiscard]] static bool is_on() { return is_solo; }

   private:
    bool before_ = is_solo;
  };

 private:
  static inline thread_local bool is_solo = false;

  /// Two cache lines, because CPUs prefetch them in pairs.
  struct alignas(128) Queue {
    std::atomic<std::uint64_t> span{0};  // the next task in the low half, the end in the high
    // These two are used in the first job's queue alone, so that a worker polls one line.
    std::atomic<int> asleep{0};
    std::atomic<unsigned> other_jobs{0};  // a bit for each that has tasks for this worker
    // Read only after claiming a task, which keeps the job, and so these, in place.
    int threads = 0;
    Task task{nothing};
  };

  /// One call of `run`.
  struct Job {
    std::vector<Queue> queues;  // by thread
    interrupt::Notice interruption{nullptr};
    alignas(128) std::atomic<bool> busy{false};
    int expected = 0;
    alignas(128) std::atomic<int> done{0};  // tasks that workers have ever finished; wraps
    std::atomic<bool> caller_asleep{false};
    Beacon all_done;
  };

  static std::atomic<ThreadPool*> shared_pool;
  static const detail::InChild forgets_shared_pool;

  static constexpr auto nothing = [](int) {};

  void run(int count, int threads, Task task, bool may_borrow);
  static void help(Job& job, int self, int threads);
  void work(int self);
  bool wait_for_work(Queue& queue);
  static int run_tasks(Job& job, int self, int threads);
  void wait_until_done(Job& job) const;

  std::array<Job, 8> jobs_;  // a caller that finds all busy runs its tasks alone
  Job team_job_;             // no worker looks at it
  OpenMpTeam team_;
  std::vector<std::thread> workers_;
  std::atomic<bool> stopping_{false};
  bool has_lost_workers_ = false;  // to a fork
};

}  // namespace sennit
