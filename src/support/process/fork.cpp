#include "support/process/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <thread>

#include "support/threads/waiting.hpp"

namespace sennit::detail {
namespace {

std::mutex fork_turn;  // held throughout a fork
std::atomic<bool> is_fork_wanted{false};
std::atomic<int> threads_in_no_fork{0};
thread_local int no_fork_depth = 0;
std::atomic<const InChild*> first_in_child{nullptr};

// A signal handler or a driver may fork inside a NoFork, to start another program. Waiting could
// then deadlock, so these three leave such a fork alone.
void before_fork() {
  if (no_fork_depth++ > 0) return;
  fork_turn.lock();
  is_fork_wanted = true;
  while (!spin_until([] { return threads_in_no_fork == 0; }))
    std::this_thread::sleep_for(sleep_after);
}

void after_fork() {
  if (--no_fork_depth > 0) return;
  is_fork_wanted = false;
  fork_turn.unlock();
}

void after_fork_in_child() {
  if (no_fork_depth == 1) {
    threads_in_no_fork = 0;  // a thread may have been about to step back
    InChild::run_all();
  }
  after_fork();
}

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(before_fork, after_fork, after_fork_in_child);

}  // namespace

void NoFork::begin() noexcept {
  if (no_fork_depth++ > 0) return;
  ++threads_in_no_fork;
  if (!is_fork_wanted) return;
  --threads_in_no_fork;
  const std::lock_guard after_the_fork(fork_turn);
  ++threads_in_no_fork;
}

void NoFork::end() noexcept {
  if (--no_fork_depth == 0) --threads_in_no_fork;
}

InChild::InChild(void (*handler)()) noexcept : handler_(handler), next_(first_in_child) {
  while (!first_in_child.compare_exchange_weak(next_, this)) {
  }
}

void InChild::run_all() noexcept {
  for (const InChild* each = first_in_child; each; each = each->next_) each->handler_();
}

}  // namespace sennit::detail
