// Waiting for another thread: spin briefly, then sleep.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "support/threads/interrupt.hpp"

namespace sennit {

inline constexpr auto yield_after = std::chrono::microseconds(20);
inline constexpr auto sleep_after = std::chrono::microseconds(500);
inline constexpr int polls_per_clock_read = 64;

inline void relax() {
#if defined(__x86_64__)
  asm volatile("pause");
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Returns false when it is time to sleep instead. Calls `crowded` if another thread keeps the
/// core.
template <class Ready, class Crowded = void (*)()>
bool spin_until(Ready ready, Crowded crowded = [] {}) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start;
  for (bool first = true;; first = false) {
    for (int poll = 0; poll < polls_per_clock_read; ++poll) {
      if (ready()) return true;
      relax();
    }
    const auto now = Clock::now();
    if (first) start = now;
    if (now - start > sleep_after) return false;
    if (now - start <= yield_after) continue;
    std::this_thread::yield();
    if (Clock::now() - now > sleep_after) crowded();
  }
}

/// For conditions on atomics. Whoever changes one calls `notify`.
class Beacon {
 public:
  template <class Ready>
  void wait_until(Ready ready) {
    if (!spin_until(ready)) sleep_until(ready);
  }

  /// The worker that it waits for may be in an endless loop, so it passes on an interruption.
  template <class Ready>
  void sleep_until(Ready ready) {
    constexpr auto nap = std::chrono::milliseconds(20);
    for (std::unique_lock lock(mutex_); !changed_.wait_for(lock, nap, ready); lock.lock()) {
      lock.unlock();
      if (interrupt::notice) interrupt::has_come_to_work();
    }
  }

  void notify() {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace sennit
