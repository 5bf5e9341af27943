// Where a recording's knobs come from: a stored record, or a search once it has grown hot.
#pragma once

#include <chrono>

#include "passes/schedule.hpp"
#include "records/record.hpp"
#include "runtime/record/recording.hpp"
#include "sennit/tune.hpp"

namespace sennit::runtime {

/// Under SENNIT_TUNE=quick or full, follows how much a recording runs.
class HotnessTracker {
 public:
  HotnessTracker() = default;
  explicit HotnessTracker(bool wants_search) : wants_search_(wants_search) {}

  [[nodiscard]] bool is_followed() const { return wants_search_; }
  /// Before a run. The first time that it is hot, gives the config that a search finds.
  std::optional<passes::Config> search_if_hot(const Recording& recording,
                                              const passes::Schedule& schedule);
  template <class Run>
  auto follow(const Run& run) {
    const auto start = std::chrono::steady_clock::now();
    auto result = run();
    spent_ += std::chrono::steady_clock::now() - start;
    return result;
  }

 private:
  bool wants_search_ = false;
  int runs_ = 0;
  std::chrono::duration<double> spent_{};
};

struct RecordLookup {
  HotnessTracker hotness;
  records::Key key;  // always set if `hotness` is followed
};

/// Gives `config` the knobs of the recording's stored record, if it has one.
RecordLookup apply_stored_knobs(const Recording& recording, passes::Config& config);

/// `how` tells `explain` where the knobs came from: "pinned", "stored" or "tuned".
passes::Config with_knobs(passes::Config config, passes::Knobs knobs, std::string_view how);
/// Hands each collective the knobs that choose its algorithm.
void tell_transfers(const graph::Program& program, const passes::Knobs& knobs);

/// See tune::search.
TuneReport search(const Recording& recording, const passes::Schedule& schedule,
                  const TuneOptions& options, bool in_step);

}  // namespace sennit::runtime
