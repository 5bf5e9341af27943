// After one of the program's own OpenMP loops, its threads spin for milliseconds on the cores that
// our workers need. While that goes on, our loops run on those threads instead.
#pragma once

#include <atomic>
#include <chrono>

#include "sennit/detail/function_ref.hpp"

namespace sennit {

class OpenMpTeam {
 public:
  /// For a worker that has yielded its core, and got it back only much later.
  void note_crowding() { is_crowded_.store(true, std::memory_order_relaxed); }

  /// Whether this thread should `run` its next job on its team.
  [[nodiscard]] bool is_wanted() {
    return (is_crowded_.load(std::memory_order_relaxed) || is_borrowing) && decide();
  }

  /// Calls `work(number)` on each thread of the team. This thread is number 0.
  static void run(detail::FunctionRef<void(int)> work);

 private:
  bool decide();

  static inline thread_local bool is_borrowing = false;
  std::atomic<bool> is_crowded_{false};
};

}  // namespace sennit
