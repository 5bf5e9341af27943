// A kernel as pipelining sees it: how its footprints move along two axes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "passes/pipeline/frames.hpp"

namespace sennit::passes {

/// Step t, below `steps`, touches no more than `first + pitch * t`. The pitch is not negative.
struct Track {
  ir::Interval first;
  std::int64_t pitch = 0;
  std::int64_t steps = 1;

  /// With only these steps, counted from the first of them.
  [[nodiscard]] Track during(ir::Interval some) const {
    return {{first.lo + pitch * some.lo, first.hi + pitch * some.lo}, pitch, some.hi - some.lo};
  }
  [[nodiscard]] ir::Interval span() const { return {first.lo, first.hi + pitch * (steps - 1)}; }
  /// The steps that may touch `bytes`.
  [[nodiscard]] ir::Interval steps_on(ir::Interval bytes) const;
};

/// Bounds, both inclusive, on the earlier kernel's step minus the later's.
struct Distance {
  std::int64_t least;
  std::int64_t greatest;
};

/// Over the pairs of steps that may touch the same byte; empty if none do.
std::optional<Distance> distance_between(const Track& earlier, const Track& later);

/// Some of a kernel's accesses to one buffer.
struct AxisAccess {
  int buffer = 0;
  bool write = false;
  ir::Interval hull;
  Track wave;                  // in bytes from the start of a plane
  std::int64_t planes = 1;     // that it spans
  std::int64_t row_bytes = 0;  // if 0, nothing is known across a row
  Track strip;                 // in bytes from the start of a row
};

struct Sweep {
  std::shared_ptr<const KernelStep> part;  // see Stage
  const Launch* launch = nullptr;          // the part, if there is one
  Cut wave;                                // with the lag that it has if it depends on nothing
  Cut strip;
  bool thin = false;        // much smaller than another kernel on its data, as a boundary loop is
  std::int64_t rows = 0;    // of the grid that it walks
  bool joins_ends = false;  // it is thin, and touches both ends of the wave
  std::vector<AxisAccess> accesses;
};

class Sweeps {
 public:
  explicit Sweeps(const Schedule& schedule) : frames_(find_frames(schedule)) {}

  /// Sweeps that, in order, do what `launch` does. A boundary loop gives one for each store, since
  /// those are often at opposite edges. A loop whose index wraps gives one for each row that does.
  [[nodiscard]] std::vector<Sweep> of(const Launch& launch) const;
  /// The one for a launch, or for a part of one.
  [[nodiscard]] Sweep describe(const Launch& launch) const;
  [[nodiscard]] const Frame& frame_of(int buffer) const { return frames_[buffer]; }

 private:
  [[nodiscard]] std::vector<KernelStep> peel_wrapping_rows(const Sweep& whole) const;
  [[nodiscard]] bool joins_ends(const Sweep& sweep) const;

  std::vector<Frame> frames_;  // by buffer
};

}  // namespace sennit::passes
