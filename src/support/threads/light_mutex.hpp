#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "sennit/error.hpp"
#include "support/threads/waiting.hpp"

namespace sennit {

/// For a lock that threads seldom compete for. Its release is a plain store, which shows in the
/// time of a small all-reduce; so nothing wakes a thread that waits, and that one polls.
class LightMutex {
 public:
  void lock() {
    if (is_wanted_.load(std::memory_order_relaxed) || !take()) lock_in_turn();
  }
  void unlock() { holder_.store({}, std::memory_order_release); }

  /// For a forked child. If a lost thread held the lock, returns true, and from then on `lock`
  /// throws `complaint`.
  bool poison_if_held(const char* complaint) {
    std::construct_at(&line_);
    const std::thread::id holder = holder_.exchange({});
    const bool is_lost = holder != std::thread::id() && holder != std::this_thread::get_id();
    if (is_lost) complaint_ = complaint;
    if (!is_lost) holder_ = holder;
    is_wanted_ = is_poisoned();
    return is_lost;
  }
  [[nodiscard]] bool is_poisoned() const { return complaint_ != nullptr; }

 private:
  bool take() {
    std::thread::id nobody;
    return holder_.compare_exchange_strong(nobody, std::this_thread::get_id(),
                                           std::memory_order_acquire);
  }

  [[gnu::cold]] void lock_in_turn() {
    if (is_poisoned()) throw Error(complaint_);
    const std::lock_guard first_in_line(line_);
    is_wanted_.store(true, std::memory_order_relaxed);
    const auto takes_it = [&] { return take(); };
    for (bool has_it = spin_until(takes_it); !has_it; has_it = takes_it())
      std::this_thread::sleep_for(sleep_after);
    is_wanted_.store(false, std::memory_order_relaxed);
  }

  std::atomic<std::thread::id> holder_;
  std::atomic<bool> is_wanted_{false};
  const char* complaint_ = nullptr;
  std::mutex line_;
};

}  // namespace sennit
