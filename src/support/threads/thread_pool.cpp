#include "support/threads/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "support/error.hpp"
#include "support/settings.hpp"
#include "support/threads/topology.hpp"
#include "support/threads/waiting.hpp"

namespace sennit {
namespace {

bool has_task(std::uint64_t span) { return static_cast<std::uint32_t>(span) < (span >> 32); }

int wrapping_add(int a, int b) {
  return static_cast<int>(static_cast<unsigned>(a) + static_cast<unsigned>(b));
}

}  // namespace

// A new thread inherits its creator's affinity, which may be narrower than the process's.
void prepare_own_thread(const char* name) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (const int cpu : allowed_cpus()) CPU_SET(cpu, &cpus);
  pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus);
  pthread_setname_np(pthread_self(), name);

  sigset_t signals;  // the program's handlers expect its own threads
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

ThreadPool::ThreadPool(int threads) : queues_(threads) {
  allowed_cpus();
  workers_.reserve(threads);
  try {
    for (int self = 1; self < threads; ++self) workers_.emplace_back([this, self] { work(self); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  for (Queue& queue : queues_) {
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

void ThreadPool::run(int count, int threads, Task task) {
  threads = std::min({threads, count, static_cast<int>(workers_.size()) + 1});
  if (threads <= 1 || is_solo || busy_.exchange(true, std::memory_order_acquire)) {
    for (int index = 0; index < count; ++index) task(index);
    return;
  }
  const auto start_of = [&](std::uint64_t self) { return self * count / threads; };
  for (int self = threads - 1; self >= 0; --self) {
    Queue& queue = queues_[self];
    queue.task = task;
    queue.threads = threads;
    queue.span = start_of(self) | start_of(self + 1) << 32;
    if (queue.asleep && queue.asleep.exchange(0)) queue.asleep.notify_one();
  }
  interrupt::notice = &interruption_;
  const int by_workers = count - run_tasks(0, threads);
  expected_ = wrapping_add(expected_, by_workers);
  if (by_workers > 0) wait_until_done(expected_);
  interrupt::notice = nullptr;
  if (interruption_.load(std::memory_order_relaxed)) interruption_ = nullptr;
  busy_.store(false, std::memory_order_release);
}

int ThreadPool::run_tasks(int self, int threads) {
  int finished = 0;
  for (int step = 0; step < threads; ++step) {
    Queue& queue = queues_[(self + step) % threads];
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

void ThreadPool::wait_until_done(int expected) {
  if (spin_until([&] { return done_.load(std::memory_order_acquire) == expected; })) return;
  if (has_lost_workers_)
    fail("this process was forked inside a step that other threads shared, and so cannot end it");
  caller_asleep_ = true;
  all_done_.sleep_until([&] { return done_ == expected; });
  caller_asleep_ = false;
}

bool ThreadPool::wait_for_work(Queue& queue) {
  const auto ready = [&] { return has_task(queue.span) || stopping_; };
  while (!spin_until(ready)) {
    queue.asleep = 1;
    if (!ready()) queue.asleep.wait(1);
    queue.asleep = 0;
  }
  return !stopping_;
}

void ThreadPool::work(int self) {
  prepare_own_thread("sennit");
  interrupt::notice = &interruption_;
  while (wait_for_work(queues_[self])) {
    const int finished = run_tasks(self, self + 1);
    if (finished == 0) continue;
    done_ += finished;
    if (caller_asleep_) all_done_.notify();
  }
}

}  // namespace sennit
