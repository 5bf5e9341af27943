#pragma once

#include <atomic>
#include <exception>
#include <utility>

namespace sennit {

/// Carries an exception out of a pool's tasks, which must not throw.
class FirstException {
 public:
  [[nodiscard]] bool caught() const { return caught_.load(std::memory_order_acquire); }

  /// Does nothing once any action has thrown.
  template <class Action>
  void attempt(const Action& action) noexcept {
    if (caught()) return;
    try {
      action();
    } catch (...) {
      if (!caught_.exchange(true)) exception_ = std::current_exception();
    }
  }

  /// Call when every task has ended. Leaves this ready for the next run.
  void rethrow() {
    if (!caught()) return;
    caught_ = false;
    std::rethrow_exception(std::exchange(exception_, nullptr));
  }

 private:
  std::atomic<bool> caught_{false};
  std::exception_ptr exception_;
};

}  // namespace sennit
