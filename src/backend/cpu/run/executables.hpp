// What runs each kind of step on the CPU. Each is in the file of its name.
#pragma once

#include "backend/executable.hpp"
#include "backend/probe.hpp"

namespace sennit::backend::cpu {

/// A kernel whose iterations may run in any order, or in parts, or on one thread.
Ready make_compiled_launch(const passes::KernelStep& launch, const passes::Schedule& schedule);
/// One whose Ordering leaves threads something to share out.
Ready make_ordered_launch(const passes::KernelStep& launch, const passes::Schedule& schedule);
Ready make_scan_launch(const passes::KernelStep& launch, const passes::Schedule& schedule);
Ready make_fill(const ir::ViewBinding& view, int threads);
/// A kernel's atomics may be plain updates. So while it runs, no other thread of the program may
/// run a kernel with atomics on the same bytes.
Ready with_atomics_lock(const passes::KernelStep& launch, Ready inner);

Ready make_pipeline(const passes::Pipeline& pipeline, const passes::Schedule& schedule,
                    Meters* meters);
/// Runs native kernels, each as a programmatic dependent of the one before it.
Ready make_dependents(std::span<const passes::Step> natives, const passes::Config& config,
                      Meters* meters);
/// `parts` has one for each step of the body.
Ready make_branches(const passes::Branches& branches, std::vector<Ready> parts);
Ready make_split(const passes::Split& split, const passes::Schedule& schedule, Meters* meters);

}  // namespace sennit::backend::cpu
