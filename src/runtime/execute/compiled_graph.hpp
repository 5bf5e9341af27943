// From a recording to running it: the one path that deferred calls and captured graphs share.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "runtime/execute/agreements.hpp"
#include "runtime/execute/failure.hpp"
#include "runtime/execute/scratch.hpp"
#include "runtime/record/target.hpp"
#include "sennit/graph.hpp"
#include "support/settings.hpp"

namespace sennit::runtime {

/// The default knobs for this machine and the settings in force.
passes::Config config_for(const CaptureOptions& options, Target target);
inline Target target_of(const passes::Defaults& config) { return {config.backend, config.gpu}; }

/// `memory` may be null.
backend::Arguments arguments_of(const Recording& recording, std::span<std::byte*> addresses,
                                backend::Memory* memory);

/// Calls `run`, and then waits for the device. What that reports spoils all that the run wrote.
Failure run_on_device(backend::Memory& memory, const Recording& recording,
                      detail::FunctionRef<Failure()> run);

/// A schedule and its executables. It serves every recording with the same signature.
class CompiledGraph {
 public:
  /// The recording's buffers must have been described.
  CompiledGraph(const Recording& recording, const passes::Config& config);
  /// The schedule of `other`, with each launch timed into `meters`.
  CompiledGraph(const CompiledGraph& other, backend::Meters& meters);

  [[nodiscard]] const passes::Schedule& schedule() const { return *schedule_; }

  [[nodiscard]] const std::shared_ptr<const passes::Schedule>& shared_schedule() const {
    return schedule_;
  }

  /// Allocates and compiles what running `recording` needs, or throws. Runs nothing.
  void bind(const Recording& recording, backend::cuda::Inspection* inspection = nullptr);
  /// For when the recording is no longer the one that was bound.
  void unbind() { bound_ = false; }
  /// Temporaries will be there, if they fit. Others may use it between runs, after `unbind`.
  void share(Scratch& scratch) { scratch_ = &scratch; }
  /// Binds if need be. Where this schedule will not do, runs the calls one by one instead.
  /// `agreements` may be null.
  Failure run(const Recording& recording, Agreements* agreements = nullptr);

 private:
  void place_in_scratch(const Recording& recording);
  [[nodiscard]] bool try_bind(const Recording& recording) noexcept;
  [[nodiscard]] bool has_memory_at_hand(const Recording& recording) const noexcept;
  Failure run_as_scheduled(const Recording& recording);
  Failure run_bound(const Recording& recording);
  Failure go_on_after(std::size_t part, Failure failure, const Recording& recording);
  void bring_contents_home(const Recording& recording);

  std::shared_ptr<const passes::Schedule> schedule_;
  backend::MadeBuffers made_{*schedule_};
  backend::Meters* meters_ = nullptr;
  Scratch* scratch_ = nullptr;
  std::vector<int> used_;
  std::vector<int> rotating_;
  std::vector<int> seen_by_callbacks_;  // of those that rotate
  std::vector<std::byte*> addresses_;
  std::unique_ptr<backend::Memory> memory_ = backend::of(schedule_->config).make_memory(*schedule_);
  std::vector<backend::Part> parts_;
  /// Made after a failure, and kept since a GPU may still be running them.
  std::vector<backend::Ready> lone_steps_;
  bool checks_ = settings().check;
  bool traces_ = timeline::enabled();
  bool bound_ = false;
  std::uint64_t moves_seen_ = 0;
};

/// Whether `recording` might fail midway of itself, or touches the results of work that failed.
inline bool must_run_unfused(const Recording& recording) {
  if (recording.may_fail()) return true;
  return Storage::any_has_failed() && std::ranges::any_of(recording.slots(), [](const Slot& slot) {
           return slot.storage().failure() != nullptr;
         });
}

/// Runs call by call, so that a failure has one call to blame. Calls that fail, or read what
/// failed, mark what they would have written; the others run as usual. Returns the first failure.
Failure run_unfused(const Recording& recording, Target preferred);

}  // namespace sennit::runtime
