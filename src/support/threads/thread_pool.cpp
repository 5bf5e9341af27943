#include "support/threads/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <system_error>

#include "support/error.hpp"
#include "support/process/limits.hpp"
#include "support/settings.hpp"
#include "support/threads/topology.hpp"

namespace sennit {
namespace {

bool has_task(std::uint64_t span) { return static_cast<std::uint32_t>(span) < (span >> 32); }

int wrapping_add(int a, int b) {
  return static_cast<int>(static_cast<unsigned>(a) + static_cast<unsigned>(b));
}

}  // namespace

// A new thread inherits its creator's affinity, which may be narrower than the process's.
void prepare_own_thread(const char* name, std::span<const int> cpus) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int cpu : cpus.empty() ? allowed_cpus() : cpus) CPU_SET(cpu, &mask);
  pthread_setaffinity_np(pthread_self(), sizeof mask, &mask);
  pthread_setname_np(pthread_self(), name);

  sigset_t signals;  // the program's handlers expect its own threads
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

ThreadPool::ThreadPool(int threads) {
  for (Job& job : jobs_) job.queues = std::vector<Queue>(threads);
  team_job_.queues = std::vector<Queue>(threads);
  workers_.reserve(threads);
  try {
    for (int self = 1; self < threads; ++self) {
      // A worker stays on one NUMA node, where the pages that it is the first to touch will be.
      workers_.emplace_back([this, self, cpus = Topology::get().cpus_for(self, threads)] {
        prepare_own_thread("sennit", cpus);
        work(self);
      });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  for (Queue& queue : jobs_[0].queues) {
    queue.asleep = 0;
    queue.asleep.notify_one();
  }
  for (std::thread& worker : workers_) worker.join();
}

std::atomic<ThreadPool*> ThreadPool::shared_pool{nullptr};

const detail::InChild ThreadPool::forgets_shared_pool([] {
  if (ThreadPool* pool = shared_pool.exchange(nullptr)) pool->has_lost_workers_ = true;
});

ThreadPool& ThreadPool::shared() {
  if (ThreadPool* pool = shared_pool.load(std::memory_order_acquire)) return *pool;
  static detail::Mutex starting;
  const std::lock_guard lock(starting);
  if (!shared_pool) shared_pool = new ThreadPool(settings().threads);
  return *shared_pool;
}

void ThreadPool::run(int count, int threads, Task task, bool may_borrow) {
  threads = std::min({threads, count, static_cast<int>(workers_.size()) + 1});
  const auto claim = [](Job& job) { return !job.busy.exchange(true, std::memory_order_acquire); };
  const bool is_shared = threads > 1 && !is_solo;
  const bool borrows = is_shared && may_borrow && team_.is_wanted() && claim(team_job_);
  Job* job = &team_job_;
  if (!borrows) job = is_shared ? std::ranges::find_if(jobs_, claim) : jobs_.end();
  if (!borrows && job == jobs_.end()) {
    for (int index = 0; index < count; ++index) task(index);
    return;
  }

  const auto start_of = [&](std::uint64_t self) { return self * count / threads; };
  for (int self = threads - 1; self >= 0; --self) {
    Queue &queue = job->queues[self], &polled = jobs_[0].queues[self];
    queue.task = task;
    queue.threads = threads;
    queue.span = start_of(self) | start_of(self + 1) << 32;
    if (borrows) continue;
    if (job != jobs_.data() && self > 0) polled.other_jobs |= 1U << (job - jobs_.data());
    if (polled.asleep && polled.asleep.exchange(0)) polled.asleep.notify_one();
  }

  const Solo inside_tasks(true);
  interrupt::notice = &job->interruption;
  const auto lead = [&] {
    const int by_others = count - run_tasks(*job, 0, threads);
    job->expected = wrapping_add(job->expected, by_others);
    if (by_others > 0) wait_until_done(*job);
  };
  if (borrows) {
    OpenMpTeam::run([&](int self) {
      if (self == 0) return lead();
      const Solo inside_own_tasks(true);
      if (self < threads) help(*job, self, threads);
      interrupt::notice = nullptr;
    });
  } else {
    lead();
  }
  interrupt::notice = nullptr;
  if (job->interruption.load(std::memory_order_relaxed)) job->interruption = nullptr;
  job->busy.store(false, std::memory_order_release);
}

int ThreadPool::run_tasks(Job& job, int self, int threads) {
  int finished = 0;
  for (int step = 0; step < threads; ++step) {
    Queue& queue = job.queues[(self + step) % threads];
    std::uint64_t span = queue.span.load(std::memory_order_relaxed);
    while (has_task(span)) {
      // Thieves take from the far end, and leave the owner its run of memory.
      const std::uint64_t rest = step == 0 ? span + 1 : span - (std::uint64_t{1} << 32);
      if (!queue.span.compare_exchange_weak(span, rest, std::memory_order_acquire)) continue;
      threads = queue.threads;
      queue.task(static_cast<int>(step == 0 ? static_cast<std::uint32_t>(span) : rest >> 32));
      ++finished;
      span = queue.span.load(std::memory_order_relaxed);
    }
  }
  return finished;
}

void ThreadPool::wait_until_done(Job& job) const {
  const auto is_done = [&] { return job.done == job.expected; };
  if (spin_until(is_done)) return;
  if (has_lost_workers_)
    fail("this process was forked inside a step that other threads shared, and so cannot end it");
  job.caller_asleep = true;
  job.all_done.sleep_until(is_done);
  job.caller_asleep = false;
}

bool ThreadPool::wait_for_work(Queue& queue) {
  const auto ready = [&] { return has_task(queue.span) || queue.other_jobs != 0 || stopping_; };
  while (!spin_until(ready, [&] { team_.note_crowding(); })) {
    queue.asleep = 1;
    if (!ready()) queue.asleep.wait(1);
    queue.asleep = 0;
  }
  return !stopping_;
}

void ThreadPool::help(Job& job, int self, int threads) {
  interrupt::notice = &job.interruption;
  const int finished = run_tasks(job, self, threads);
  if (finished == 0) return;
  job.done += finished;
  if (job.caller_asleep) job.all_done.notify();
}

void ThreadPool::work(int self) {
  is_solo = true;
  Queue& polled = jobs_[0].queues[self];
  while (wait_for_work(polled)) {
    unsigned jobs = 1 | (polled.other_jobs != 0 ? polled.other_jobs.exchange(0) : 0);
    for (; jobs != 0; jobs &= jobs - 1) {
      Job& job = jobs_[std::countr_zero(jobs)];
      if (has_task(job.queues[self].span)) help(job, self, self + 1);
    }
  }
}

}  // namespace sennit
