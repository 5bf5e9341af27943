#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "support/process/limits.hpp"
#include "support/threads/waiting.hpp"

namespace sennit::comm {

/// Waiting for another rank, which cannot wake this one: spin, then yield, then sleep.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  /// How many times to look before the first pause.
  static int spins() { return is_oversubscribed() ? 1 : 256; }

  /// `is_moving` if data may be flowing that moves only when asked after.
  void pause(bool is_moving) {
    const Clock::duration so_far = waited();
    if (so_far < yield_after && spins() > 1) {
      relax();
    } else if (so_far < (is_moving ? sleep_if_moving_after : sleep_if_still_after)) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(
          is_moving ? shortest_sleep
                    : std::clamp<Clock::duration>(so_far / 32, shortest_sleep, longest_sleep));
    }
  }

  void pause_awake() const {
    waited() < yield_after&& spins() > 1 ? relax() : std::this_thread::yield();
  }

  [[nodiscard]] Clock::duration waited() const { return Clock::now() - start_; }

 private:
  static constexpr Clock::duration sleep_if_still_after = std::chrono::milliseconds(2);
  static constexpr Clock::duration sleep_if_moving_after = std::chrono::milliseconds(50);
  static constexpr Clock::duration shortest_sleep = std::chrono::microseconds(20);
  static constexpr Clock::duration longest_sleep = std::chrono::milliseconds(1);

  Clock::time_point start_ = Clock::now();
};

}  // namespace sennit::comm
