#pragma once

#include <chrono>

#include "backend/names.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {

/// What a launch costs, and so how many threads it is worth: as estimated, or as last measured.
class ThreadCountEstimator {
 public:
  /// Work of unknown size starts on every thread: too many costs microseconds, too few may cost
  /// hours.
  ThreadCountEstimator(const Launch& launch, const Config& config)
      : strategy_(launch.strategy),
        config_(config),
        measures_(strategy_.cost_depends_on_data && !strategy_.serial && config.threads > 1),
        varies_(measures_ || launch.end),
        cycles_each_(measures_ ? unknown_cycles
                               : strategy_.cycles / static_cast<double>(launch.range.size())) {}

  [[nodiscard]] bool varies() const { return varies_; }
  [[nodiscard]] int most_threads() const {
    return varies_ && !strategy_.serial ? config_.threads : strategy_.threads;
  }
  [[nodiscard]] double cycles(const ir::Box& range) const {
    return cycles_each_ * static_cast<double>(range.size());
  }
  [[nodiscard]] int threads(const ir::Box& range) const {
    return varies_ ? config_.threads_for(cycles(range), most_threads()) : strategy_.threads;
  }

  /// Calls `run`, which runs `range` on `threads` threads.
  template <class Run>
  void follow(const ir::Box& range, int threads, const Run& run) {
    const bool is_timed = measures_ && --until_timed_ <= 0;
    const auto start =
        is_timed ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point();
    run();
    if (!is_timed) return;
    const std::chrono::duration<double, std::nano> elapsed =
        std::chrono::steady_clock::now() - start;
    // Reading the clock would be much of a very short launch's time.
    until_timed_ = elapsed < very_short ? runs_for_each_timed : 1;
    if (ThreadPool::Solo::is_on()) threads = 1;
    cycles_each_ =
        elapsed.count() * cycles_per_nanosecond * threads / static_cast<double>(range.size());
  }

 private:
  static constexpr double cycles_per_nanosecond = 3;
  static constexpr double unknown_cycles = 1e9;
  static constexpr std::chrono::nanoseconds very_short{500};
  static constexpr int runs_for_each_timed = 4;

  const passes::Strategy& strategy_;
  const Config& config_;
  bool measures_;
  bool varies_;
  alignas(128) double cycles_each_;  // apart from what workers read
  int until_timed_ = 1;
};

}  // namespace sennit::backend::cpu
