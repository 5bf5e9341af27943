// Whether short work gains from threads depends on how far apart their cores are, and on what else
// runs there. Both change as a program runs, so now and then the work is timed both ways.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "backend/executable.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::backend::cpu {

class SerialFallback {
 public:
  /// It does nothing unless `steps` use threads, are all kernels of ours, and no data decides how
  /// often they repeat.
  SerialFallback(const std::vector<Step>& steps, const Config& config);

  [[nodiscard]] bool is_active() const { return is_active_; }

  /// Calls `work`, which runs the steps once.
  template <class Clock = std::chrono::steady_clock, class Work>
  void run(const Work& work) {
    if (!is_active_) return work();
    const ThreadPool::Solo solo(is_alone());
    const bool is_sampled = until_timed_-- <= 0;
    if (!is_sampled && !is_watched()) return work();
    const auto start = Clock::now();
    work();
    note(std::chrono::duration<double>(Clock::now() - start).count(), is_sampled);
  }

 private:
  [[nodiscard]] bool is_alone() const { return is_solo_ != is_trying_; }
  [[nodiscard]] bool is_watched() const { return is_alone() && may_grow_; }
  void note(double seconds, bool is_sampled);
  void end_trial(double seconds_lost);

  bool is_active_;
  bool may_grow_ = false;  // its data decides its cost
  bool is_solo_ = false;
  bool is_trying_ = false;          // the other way
  std::int64_t until_timed_ = 128;  // runs
  std::vector<double> times_;
  double usual_seconds_ = 0;
};

/// `parts` has one for each step. Makes them one part, if a SerialFallback suits them.
std::vector<Part> with_serial_fallback(const std::vector<Step>& steps, const Config& config,
                                       std::vector<Part> parts);

}  // namespace sennit::backend::cpu
