// From a program to a schedule. Each pass is one function in one file of the same name.
#pragma once

#include "graph/program.hpp"
#include "passes/schedule.hpp"

namespace sennit::passes {

/// Runs the passes below, in order.
Schedule make_schedule(const graph::Program& program, const Config& config);

/// One step for each node, with overlapping buffers folded into their homes.
Schedule lower(const graph::Program& program, const Config& config);

/// Orders each host step against all work on wrapped or pinned memory, which it can reach through a
/// pointer of the program's own without declaring it.
void order_host_steps(Schedule& schedule);

/// Proves each index in bounds, or else checks it, and counts negative ones from the end where the
/// loop's language does. Removes the checks that cannot fail.
void check_bounds(Launch& launch, const Config& config);

/// Runs a reduction in order, as a scan, if its partial result guards a check or a `while`.
void order_reduction(Launch& launch);

/// Finds the loops whose iterations may collide, and gives each the result of the serial loop.
void resolve_collisions(Schedule& schedule);

/// Makes each `rotate` of whole buffers exchange their addresses instead of their contents.
void rename_rotations(Schedule& schedule);

/// Reverses the dimensions of each column-major view, and its indices, so that the last is
/// contiguous.
void orient_views(Launch& launch);

/// Where both arms of a branch store to one element, stores once, after it.
void merge_stores(Launch& launch);

/// Removes the stores, reductions, zero-fills and whole launches whose results nothing can see.
void remove_dead_stores(Schedule& schedule);

/// Removes a temporary's zero-fill if each read lies in a box that an earlier store covers.
void remove_covered_fills(Schedule& schedule);

/// Notes which transfers each step needs or feeds, so that fusion can spare what would hide one.
void tie_to_transfers(Schedule& schedule);

/// Joins loops over one range that conflict only within an iteration, where that pays, moving
/// independent steps out of the way.
void fuse(Schedule& schedule);

/// Replaces each load whose element the iteration has already stored or loaded by that value.
void forward_stores(Launch& launch);

/// Reorders the dimensions of a loop that reduces nothing, so that the last walks memory in order.
void interchange(Launch& launch);

/// Marks where a row falls into segments: see ir::Instr::cuts_rows. A scan has none.
void cut_rows(Launch& launch, const Config& config);
/// Whether it would then be spared a division in each iteration.
bool needs_its_rows_cut(const Launch& launch, const Config& config);

/// Picks scalar or vector code, and marks the views that are read-only, streamed or prefetched.
void choose_strategy(Launch& launch, const Schedule& schedule);

/// Part of that, for a scan: finds what each iteration contributes, if that can be had beforehand.
void plan_scan(Launch& launch, const Config& config);

/// Gives each kernel as many threads as it, and the others over its range, have work for.
void choose_threads(Schedule& schedule);

/// Spares atomics their locks, by giving each thread a copy of their views or by using one thread.
void choose_atomics(Launch& launch, const Config& config);

/// Starts each transfer as early as it can and waits for it as late, in the next pass of a body if
/// need be. A kernel that needs one only at its rim runs its interior first.
void overlap_transfers(Schedule& schedule);

/// Lets a transfer start while the kernel that feeds it is still running.
void split_producers(std::vector<Step>& steps, const Knobs& knobs);

/// Moves out of a `repeat` the Scalar arithmetic that gives the same on every pass.
void hoist_invariants(std::vector<Step>& steps);

/// Puts each native kernel that asked to be a programmatic dependent beside its primary.
void link_dependents(std::vector<Step>& steps);

/// Makes pipelines of kernels that conflict only within a bounded distance, across the passes of a
/// `repeat` too.
void pipeline(Schedule& schedule);

/// Gives a rolling window to each temporary that one stage writes and only its pipeline reads.
void roll_temporaries(Schedule& schedule);

/// Lets independent steps that each use one thread run at the same time, where that pays.
void overlap_branches(std::vector<Step>& steps, const Config& config);

/// Lets temporaries whose lifetimes do not overlap use the same memory.
void share_memory(Schedule& schedule);

/// Finds the longest runs of steps that a GPU can do without the host, and their programmatic
/// edges.
void batch_for_gpu(Schedule& schedule);

/// Finds the accesses to neighbouring elements that can share their vectors: see ir::Bundled.
void bundle_accesses(Launch& launch, const Config& config);

/// Has a long vector kernel prefetch its large arrays.
void find_leading_accesses(Launch& launch, const Config& config);

}  // namespace sennit::passes
