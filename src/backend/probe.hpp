// Timing a launch, for a profile and for the timeline.
#pragma once

#include <atomic>
#include <unordered_map>

#include "backend/names.hpp"
#include "support/files/timeline.hpp"

namespace sennit::backend {

struct Meter {
  std::atomic<std::int64_t> nanoseconds{0};
  std::atomic<std::int64_t> runs{0};
};

using Meters = std::unordered_map<const Launch*, Meter>;

class Probe {
 public:
  /// `meters` may be null. Time is divided by `threads`, for tiles that run side by side.
  Probe(const char* category, const Launch& launch, Meters* meters, int threads = 1)
      : name_(category, timeline::enabled() ? launch.name() : std::string()),
        meter_(meters ? &(*meters)[&launch] : nullptr),
        threads_(threads) {}

  explicit operator bool() const { return meter_ || name_; }

  void count(std::int64_t runs) const {
    if (meter_) meter_->runs += runs;
  }

  template <class Action>
  void time(const Action& action) const {
    const timeline::Span span(name_);
    const auto start = meter_ ? timeline::Clock::now() : timeline::Clock::time_point();
    action();
    if (meter_)
      meter_->nanoseconds +=
          std::chrono::nanoseconds(timeline::Clock::now() - start).count() / threads_;
  }

 private:
  timeline::Name name_;
  Meter* meter_;
  int threads_;
};

}  // namespace sennit::backend
