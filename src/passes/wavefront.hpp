// How kernels that cannot fuse are cut into tiles and interleaved.
//
// Along the wave axis, step t of a stage has the place t + lag, and no iteration that it depends on
// has a later place. Nor has any an earlier t + back. So the *band* between two seams, which is the
// iterations with both numbers between them, depends on nothing outside it. The *wedge* left at a
// seam depends only on the two bands beside it. Within a band or a wedge, the strips go in order,
// then the places, then the stages.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "passes/launch.hpp"

namespace sennit::passes {

/// A stage along one axis. Seams and tile edges fall on multiples of the grain, as do lag and back.
struct Cut {
  int dimension = -1;  // of its range; if none, it has one step
  std::int64_t steps = 1;
  std::int64_t grain = 1;
  std::int64_t lag = 0;
  std::int64_t back = 0;
};

/// One kernel, in one pass.
struct Stage {
  int step = 0;                            // in the pipeline's body
  std::shared_ptr<const KernelStep> part;  // what runs for that step, if not the step itself
  int pass = 0;
  std::vector<int> buffers;  // by view: whose memory it names, as the names stood at the start
  Cut wave;
  Cut strip;
};

/// A temporary of which each band keeps only the rows that are still needed.
struct RollingWindow {
  int buffer = 0;
  int writer = 0;          // a stage
  std::int64_t pitch = 0;  // bytes from one place to the next
  ir::Interval written;    // by the writer's first step
  ir::Interval needed;     // at place 0, by any stage
};

struct Wavefront {
  std::vector<Stage> stages;
  int passes = 1;  // of the body, which is then that of a `repeat`
  ir::Interval places;
  ir::Interval strip_places;
  std::int64_t rows = 1;     // places in a tile
  std::int64_t columns = 1;  // strip places in a tile
  std::int64_t spread = 0;   // the greatest lag - back; no band is narrower
  std::vector<std::int64_t> seams;
  int threads = 1;
  std::vector<RollingWindow> windows;

  /// Then the body may simply run in order.
  [[nodiscard]] bool is_one_tile() const {
    return seams.empty() && rows >= places.hi - places.lo && !has_strips();
  }
  [[nodiscard]] bool has_strips() const { return columns < strip_places.hi - strip_places.lo; }
};

}  // namespace sennit::passes
