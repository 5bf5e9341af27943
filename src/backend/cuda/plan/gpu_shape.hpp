// How a kernel's iterations are laid over a GPU's threads. No choice here changes a result.
#pragma once

#include <string>
#include <vector>

#include "backend/names.hpp"

namespace sennit::backend::cuda {

constexpr int warp_threads = 32;

struct GpuShape {
  enum class Form : std::uint8_t {
    InOrder,  // one thread does it all
    InSteps,  // one block takes each step of the first dimensions, and then waits: see Ordering
    Strands,  // each thread runs in order the iterations that have its free indices
    Each,
    Reduce,
    ExactScan,
    BlockedScan,
  };

  Form form = Form::InOrder;
  int blocks = 1;
  int block = 1;   // threads in one
  int items = 1;   // consecutive iterations that a thread takes at a time
  int unroll = 1;  // times that, with all their loads ahead of their stores
  int team = 1;    // threads that share one iteration's inner loops
  passes::Trigger trigger = passes::Trigger::Early;
  int merged_block = 0;  // the threads that it wants in a block that it shares; 0 if it shares none
  bool can_merge = false;       // if the knob asks
  bool takes_epilogue = false;  // arithmetic on its results may run at its end

  [[nodiscard]] bool keeps_order() const {
    return form == Form::InOrder || form == Form::InSteps || form == Form::Strands;
  }
  [[nodiscard]] std::string describe() const;
};

/// `architecture` is 90 for sm_90.
constexpr bool has_programmatic_edges(int architecture) { return architecture >= 90; }

/// A pass. Finds the longest runs of steps that a GPU can do without the host, and their
/// programmatic edges.
void batch_for_gpu(passes::Arranged& schedule);

/// Whether short kernels share a block, where their own knobs do not say.
bool merges_kernels(const passes::Config& config);

GpuShape shape_for_gpu(const KernelStep& launch, const Schedule& schedule);

/// An inner loop whose passes a team can share out.
struct TeamLoop {
  Id loop = ir::none;
  std::vector<Id> partials;  // its nested reductions' arrays, which it indexes only by Lane
};

/// None is inside another.
std::vector<TeamLoop> team_loops(const ir::Kernel& kernel);

/// The passes of a team's loop whose loads a thread keeps in flight; 1 leaves that to NVRTC.
/// `kernel` takes the launch's arguments.
int unroll_for(Id loop, const KernelStep& launch, const ir::Kernel& kernel);

/// Whether it finds the order for sort_by_key, which is the library's one callback.
inline bool is_sort(const Launch& launch) {
  const auto* callback = launch.as<CallbackStep>();
  return callback && callback->foreign.is_ours;
}

}  // namespace sennit::backend::cuda
