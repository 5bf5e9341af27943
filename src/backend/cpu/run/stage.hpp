// One stage of a pipeline, which can run any tile of its range.
#pragma once

#include "backend/cpu/run/rolling_windows.hpp"
#include "backend/executable.hpp"

namespace sennit::backend::cpu {

class StageRunner {
 public:
  virtual ~StageRunner() = default;

  virtual void bind(const Arguments& arguments) = 0;
  /// Several threads may call this at once. `windows` is null where temporaries are in their own
  /// memory.
  virtual void run(const ir::Box& tile, RollingWindows* windows) = 0;
  /// Call before the wave, between the early stages that come before it and those that follow.
  virtual void take_snapshots() {}
  /// Call once every tile has run.
  virtual void deliver_results() {}
};

std::unique_ptr<StageRunner> make_stage(const passes::Stage& stage, const Launch& launch,
                                        const Schedule& schedule);

}  // namespace sennit::backend::cpu
