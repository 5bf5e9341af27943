// What a Graph is a handle to.
#pragma once

#include <mutex>
#include <span>

#include "runtime/execute/compiled_graph.hpp"
#include "runtime/execute/tuning.hpp"
#include "support/process/fork.hpp"
#include "support/threads/light_mutex.hpp"

namespace sennit::detail {

class CapturedGraph {
 public:
  /// `body` has just been recorded.
  CapturedGraph(runtime::Recording body, const CaptureOptions& options,
                bool stands_for_calls = false);
  /// With the knobs of `like`.
  CapturedGraph(const CapturedGraph& like, runtime::Recording moved);
  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;
  ~CapturedGraph();

  [[nodiscard]] const runtime::Recording& recording() const { return *recording_; }

  /// Shared, since a launch in flight may tune, and so replace it.
  [[nodiscard]] std::shared_ptr<const passes::Schedule> schedule() const;
  /// Something that only this graph's launches write, so that they keep their order.
  [[nodiscard]] runtime::Touch identity() const { return {identity_.get(), true}; }
  /// Includes `identity()`.
  [[nodiscard]] const std::vector<runtime::Touch>& touches() const { return touches_; }

  /// Whether it holds a transfer that only the program's main thread may make.
  [[nodiscard]] bool needs_main_thread() const;

  [[nodiscard]] bool may_be_outdated() const {
    return has_producers_ || Storage::resizes() != resizes_before_;
  }
  /// Throws if one of its views has been resized or moved since it was recorded.
  void check_is_current() const;
  /// See graph::RankGroup::refuse.
  void refuse_launch(std::string_view cause);
  /// Records a copy in the body that is open.
  void embed();
  void prepare(backend::cuda::Inspection* inspection = nullptr);
  /// What conflicts with it must have finished. `meters` may be null.
  runtime::Failure run(backend::Meters* meters = nullptr);
  void update(const Source& source, std::span<const Retarget> views);
  /// See `shift_graph`.
  bool shift(std::span<const Handle* const> wrapped, std::span<const std::ptrdiff_t> shifts);
  /// Replaces the recording. No launch may be in flight.
  void take(runtime::Recording recording, passes::Config config);
  void pin(passes::Knobs knobs);
  /// What conflicts with it must have finished.
  TuneReport tune(const TuneOptions& options);

 private:
  /// Lists the graph, for a forked child to find.
  struct Listed {
    explicit Listed(CapturedGraph* listed);
    Listed(const Listed&) = delete;
    Listed& operator=(const Listed&) = delete;
    ~Listed();

    CapturedGraph* graph;
  };

  static void abandon_those_in_use();
  static const InChild in_child;

  /// These need `mutex_`.
  void adopt(std::unique_ptr<runtime::CompiledGraph> compiled);
  void reconfigure(const passes::Config& config);
  void forget_last_failure();
  runtime::Failure run_timed(backend::Meters& meters);
  runtime::Failure run_and_tune_if_hot();

  StorageRef identity_;
  std::unique_ptr<runtime::Recording> recording_;
  std::vector<runtime::Touch> touches_;
  std::vector<Storage*> exposed_and_written_;
  std::unique_ptr<runtime::CompiledGraph> compiled_;
  runtime::Agreements agreements_;
  Hash signature_;
  mutable std::atomic<std::uint64_t> resizes_before_ = Storage::resizes();
  std::atomic<bool> has_producers_{false};
  runtime::HotnessTracker hotness_;
  LightMutex mutex_;
  mutable Mutex compiled_mutex_;  // held briefly, to replace `compiled_` or to look at it
  std::shared_ptr<const std::string> last_failure_;
  std::atomic<bool> embedded_{false};
  std::atomic<bool> is_running_{false};
  Listed listed_{this};
};

}  // namespace sennit::detail
