#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace sennit::backend::cpu {

/// Takes the faster of two ways to do the same work. It times both at the start, and again now and
/// then, at a cost of about 1%.
class TimedChoice {
 public:
  /// Calls `work(way)`, where the way is 0 or 1. A tie goes to 0.
  template <class Clock = std::chrono::steady_clock, class Work>
  void run(const Work& work) {
    if (runs_ < 0) {
      ++runs_;
      return work(way_);
    }
    const int way = runs_ < runs_each_way ? way_ : 1 - way_;
    const auto start = Clock::now();
    work(way);
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    least_[way] = runs_ % runs_each_way == 0 ? seconds : std::min(least_[way], seconds);
    if (++runs_ == 2 * runs_each_way) decide();
  }

  [[nodiscard]] int way() const { return way_; }

 private:
  static constexpr std::int64_t runs_each_way = 3;  // the first moves the data

  void decide() {
    constexpr double least_gain = 1.04, most_share_lost = 0.01;
    way_ = least_[1] * least_gain < least_[0] ? 1 : 0;
    const double lost = runs_each_way * (least_[1 - way_] / std::max(least_[way_], 1e-9) - 1);
    runs_ = -static_cast<std::int64_t>(std::clamp(lost / most_share_lost, 64.0, 1e5));
  }

  int way_ = 0;
  std::int64_t runs_ = 0;  // of this trial; negative until it starts
  std::array<double, 2> least_{};
};

}  // namespace sennit::backend::cpu
