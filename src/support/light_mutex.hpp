#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "support/waiting.hpp"

namespace sennit {

/// For a lock that threads seldom compete for. Its release is a plain store, which shows in the
/// time of a small all-reduce; so nothing wakes a thread that waits, and that one polls.
class LightMutex {
 public:
  void lock() {
    if (is_wanted_.load(std::memory_order_relaxed) ||
        is_held_.exchange(true, std::memory_order_acquire))
      lock_in_turn();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  [[gnu::cold]] void lock_in_turn() {
    const std::lock_guard first_in_line(line_);
    is_wanted_.store(true, std::memory_order_relaxed);
    const auto takes_it = [&] { return !is_held_.exchange(true, std::memory_order_acquire); };
    for (bool has_it = spin_until(takes_it); !has_it; has_it = takes_it())
      std::this_thread::sleep_for(sleep_after);
    is_wanted_.store(false, std::memory_order_relaxed);
  }

  std::atomic<bool> is_held_{false};
  std::atomic<bool> is_wanted_{false};
  std::mutex line_;
};

}  // namespace sennit
