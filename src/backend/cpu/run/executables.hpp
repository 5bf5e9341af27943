// What runs each kind of step on the CPU. Each is in the file of its name.
#pragma once

#include "backend/executable.hpp"
#include "backend/probe.hpp"

namespace sennit::backend::cpu {

/// A kernel whose iterations may run in any order, or in parts, or on one thread.
Ready make_compiled_launch(const KernelStep& launch, const Schedule& schedule);
/// One whose Ordering leaves threads something to share out.
Ready make_ordered_launch(const KernelStep& launch, const Schedule& schedule);
Ready make_scan_launch(const KernelStep& launch, const Schedule& schedule);
Ready make_fill(const ir::ViewBinding& view, int threads);
/// A kernel's atomics may be plain updates. So while it runs, no other thread of the program may
/// run a kernel with atomics on the same bytes.
Ready with_atomics_lock(const KernelStep& launch, Ready inner);

Ready make_pipeline(const passes::Pipeline& pipeline, const Schedule& schedule, Meters* meters);

/// Whether tiles gain anything on data that fits a cache depends on the machine, and on what else
/// runs there. So such a pipeline is timed against its body, run `in_order`.
Ready make_adaptive_pipeline(const passes::Pipeline& pipeline, const Config& config, Ready tiled,
                             Ready in_order);
/// Runs native kernels, each as a programmatic dependent of the one before it.
Ready make_dependents(std::span<const Step> natives, const Config& config, Meters* meters);
/// `parts` has one for each step of the body.
Ready make_branches(const passes::Branches& branches, std::vector<Ready> parts);
Ready make_split(const passes::Split& split, const Schedule& schedule, Meters* meters);

/// A native kernel's range, cut along one dimension. An empty range has no tiles.
class Slices {
 public:
  Slices(const ir::Box& range, int threads);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] ir::Box operator[](int tile) const;

 private:
  ir::Box range_;
  int dimension_ = 0;
  int count_ = 0;
};

/// Runs a host step or a native kernel, on up to `threads` threads if it has tiles.
Ready make_callback_launch(const CallbackStep& launch, int threads);

}  // namespace sennit::backend::cpu
