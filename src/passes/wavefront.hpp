// How kernels that cannot fuse are cut into tiles and interleaved.
//
// Along the wave axis, step t of a stage has the place t + lag, and no iteration that it depends on
// has a later place. Nor has any an earlier t + back. So the *band* between two seams, which is the
// iterations with both numbers between them, depends on nothing outside it. The *wedge* left at a
// seam depends only on the two bands beside it. Within a band or a wedge, the strips go in order,
// then the places, then the stages.
//
// A periodic boundary joins the two ends of the wave. It is put off until all the bands and wedges
// have run, along with whatever depends on it. Those steps, at the ends of each stage, are the
// *rim*.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "passes/launch.hpp"
#include "support/rounding.hpp"

namespace sennit::passes {

/// A stage along one axis. Seams and tile edges fall on multiples of the grain, as do lag and back.
struct Cut {
  int dimension = -1;  // of its range; if none, it has one step
  std::int64_t steps = 1;
  std::int64_t scale = 1;  // steps from one index to the next: 2 if it restricts the wave's grid
  std::int64_t grain = 1;
  std::int64_t lag = 0;
  std::int64_t back = 0;

  /// The indices at these steps, counted from the range's start.
  [[nodiscard]] ir::Interval indices_at(ir::Interval at) const {
    return {ceil_div(at.lo, scale), ceil_div(at.hi, scale)};
  }
};

/// One kernel, in one pass.
struct Stage {
  int step = 0;                            // in the pipeline's body
  std::shared_ptr<const KernelStep> part;  // what runs for that step, if not the step itself
  int pass = 0;
  std::vector<int> buffers;  // by view: whose memory it names, as the names stood at the start
  Cut wave;
  Cut strip;
  ir::Interval core{0, wave.steps};  // the steps of the wave that are not in the rim
  bool is_early = false;             // it is Scalar arithmetic, which runs before the wave
  std::vector<int> snapshots;        // views of Scalars that a later early stage overwrites

  [[nodiscard]] std::array<ir::Interval, 2> rim() const {
    if (core.empty()) return {{{0, wave.steps}, {}}};
    return {{{0, core.lo}, {core.hi, wave.steps}}};
  }
};

/// A temporary of which each band keeps only the rows that are still needed, in each of its planes.
/// Its intervals are in bytes from the start of a plane.
struct RollingWindow {
  /// What a stage may write: `first` at step 0, but only within `hull`, and `columns` of each row.
  struct Store {
    int stage = 0;
    ir::Interval first;
    ir::Interval columns;
    ir::Interval hull;  // in the whole buffer
  };

  int buffer = 0;
  std::int64_t plane_bytes = 0;
  std::int64_t planes = 1;
  std::int64_t row_bytes = 0;
  std::int64_t pitch = 0;  // bytes from one place to the next
  ir::Interval needed;     // at place 0, by any stage
  std::vector<Store> stores;
  std::vector<ir::Interval> shared;  // what wedges and the rim touch, in the buffer's own memory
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
  bool may_run_in_order = false;  // if that proves faster: its data may fit a cache anyway

  /// Then the body may simply run in order.
  [[nodiscard]] bool is_one_tile() const {
    return seams.empty() && rows >= places.hi - places.lo && !has_strips();
  }
  [[nodiscard]] bool has_strips() const { return columns < strip_places.hi - strip_places.lo; }
};

}  // namespace sennit::passes
