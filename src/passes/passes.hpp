// From a program to a schedule. Each pass is one function, in the file of its name. It takes the
// phase that it belongs to (see schedule.hpp), and also a kernel if it works on one at a time.
#pragma once

#include "passes/pass_runner.hpp"

namespace sennit::passes {

/// Those that every backend wants, down to choose_threads. A backend picks among the rest.
Costed run_shared_passes(const graph::Program& program, const Config& config, PassRunner& run);

/// One step for each node, with overlapping buffers folded into their homes.
Lowered lower(const graph::Program& program, const Config& config);

/// Orders each host step against all work on wrapped or pinned memory, which it can reach through a
/// pointer of the program's own without declaring it.
void order_host_steps(Lowered& schedule);

/// Proves each index in bounds, or else checks it, and counts negative ones from the end where the
/// loop's language does. Removes the checks that cannot fail.
void check_bounds(Lowered& schedule, KernelStep& launch);

/// Runs a reduction in order, as a scan, if its partial result guards a check or a `while`.
void order_reduction(Checked& schedule, KernelStep& launch);

/// Finds the loops whose iterations may collide, and gives each the result of the serial loop.
void resolve_collisions(Checked& schedule);

/// Makes each `rotate` of whole buffers exchange their addresses instead of their contents.
void rename_rotations(Resolved& schedule);

/// Reverses the dimensions of each column-major view, and its indices, so that the last is
/// contiguous.
void orient_views(Resolved& schedule, KernelStep& launch);

/// Turns a last dimension that alone carries collisions into a serial loop of the body.
void nest_recurrence(Resolved& schedule, KernelStep& launch);

/// Where both arms of a branch store to one element, stores once, after it.
void merge_stores(Resolved& schedule, KernelStep& launch);

/// Removes the stores, reductions, zero-fills and whole launches whose results nothing can see.
void remove_dead_stores(Resolved& schedule);

/// Shrinks a temporary's zero-fill to the boxes that may be read before they are written.
void shrink_fills(Resolved& schedule);

/// Notes which transfers each step needs or feeds, so that fusion can spare what would hide one.
void tie_to_transfers(Resolved& schedule);

/// Joins loops over one range that conflict only within an iteration, where that pays, moving
/// independent steps out of the way.
void fuse(Resolved& schedule);

/// Computes a temporary again wherever it is read, if that costs less than storing it.
void inline_producers(Resolved& schedule);

/// Makes one kernel of several passes of a `repeat`, if its one kernel could fuse with itself.
void unroll_repeats(Resolved& schedule);

/// Joins kernels whose ranges differ, by shifting one, by widening one behind a guard, or by
/// unrolling a short dimension that only one has.
void fuse_unequal(Resolved& schedule);

/// Exchanges two arrays in place of a copy whose source is written again before it is read.
void rotate_copies(Resolved& schedule);

/// Replaces each load whose element the iteration has already stored or loaded by that value.
void forward_stores(Resolved& schedule, KernelStep& launch);
ir::Kernel with_stores_forwarded(const KernelStep& launch);

/// Folds constants, and computes each repeated expression or bounds check once.
void simplify(Resolved& schedule, KernelStep& launch);

/// After that: makes one load of those whose indices have turned out equal.
void merge_gathers(Resolved& schedule, KernelStep& launch);

/// Reorders the dimensions of a loop that reduces nothing, so that the last walks memory in order.
void interchange(Resolved& schedule, KernelStep& launch);

/// Picks scalar or vector code, estimates its cost, and plans each scan.
void choose_strategy(Fused& schedule);

/// Gives each kernel as many threads as it, and the others over its range, have work for.
void choose_threads(Fused& schedule);

/// Starts each transfer as early as it can and waits for it as late, in the next pass of a body if
/// need be. A kernel that needs one only at its rim runs its interior first.
void overlap_transfers(Costed& schedule);

/// Lets a transfer start while the kernel that feeds it is still running.
void split_producers(Costed& schedule);

/// Moves out of a `repeat` the Scalar arithmetic that gives the same on every pass.
void hoist_invariants(Costed& schedule);

/// Puts each native kernel that asked to be a programmatic dependent beside its primary.
void link_dependents(Costed& schedule);

/// Makes pipelines of kernels that conflict only within a bounded distance, across the passes of a
/// `repeat` too.
void pipeline(Costed& schedule);

/// Gives a rolling window to each temporary that only one pipeline uses.
void roll_temporaries(Costed& schedule);

/// Lets independent steps that each use one thread run at the same time, where that pays.
void overlap_branches(Costed& schedule);

/// Lets temporaries whose lifetimes do not overlap use the same memory.
void share_memory(Arranged& schedule);

}  // namespace sennit::passes
