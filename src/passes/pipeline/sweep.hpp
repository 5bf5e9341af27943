// A kernel as pipelining sees it: how its footprints move along two axes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "passes/schedule.hpp"

namespace sennit::passes {

/// Step t, below `steps`, touches no more than `first + pitch * t`. The pitch is not negative.
struct Track {
  ir::Interval first;
  std::int64_t pitch = 0;
  std::int64_t steps = 1;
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
  Track wave;
  std::int64_t row_bytes = 0;  // if 0, nothing is known across a row
  Track strip;                 // in bytes from the start of a row
};

struct Sweep {
  std::shared_ptr<const KernelStep> part;  // see Stage
  const Launch* launch = nullptr;          // the part, if there is one
  Cut wave;                                // with the lag that it has if it depends on nothing
  Cut strip;
  bool thin = false;  // much smaller than another kernel on its data, as a boundary loop is
  std::vector<AxisAccess> accesses;
};

/// Learns the rows and columns of each buffer from the largest kernel that walks it.
class Sweeps {
 public:
  explicit Sweeps(const Schedule& schedule);

  /// Sweeps that, in order, do what `launch` does. A boundary loop gives one for each store, since
  /// those are often at opposite edges.
  [[nodiscard]] std::vector<Sweep> of(const Launch& launch) const;

 private:
  struct Frame {
    std::int64_t iterations = 0;
    std::int64_t row_bytes = 0;
    std::int64_t column_bytes = 0;
  };

  [[nodiscard]] Sweep describe(const Launch& launch) const;

  std::vector<Frame> frames_;  // by buffer
};

}  // namespace sennit::passes
