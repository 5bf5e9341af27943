#include "passes/passes.hpp"

#include "ir/verify.hpp"

namespace sennit::passes {

Schedule make_schedule(const graph::Program& program, const Config& config) {
  Schedule schedule = lower(program, config);
  order_host_steps(schedule);
  for_each_launch(schedule.steps, [&](Launch& launch) {
    check_bounds(launch, config);
    order_reduction(launch);
  });
  resolve_collisions(schedule);
  const bool overlaps = config.overlap && schedule.has_transfers;
  if (config.move_buffers) rename_rotations(schedule);
  if (config.reorder) for_each_launch(schedule.steps, orient_views);
  if (config.reorder && !config.gpu) for_each_launch(schedule.steps, merge_stores);
  if (config.fuse) {
    remove_dead_stores(schedule);  // first, so that dead zero-fills keep nothing apart
    remove_covered_fills(schedule);
    if (overlaps) tie_to_transfers(schedule);
    fuse(schedule);
    for_each_launch(schedule.steps, forward_stores);
    remove_dead_stores(schedule);
  }
  for_each_launch(schedule.steps, [&](Launch& launch) {
    if (config.reorder) interchange(launch);
    cut_rows(launch, config);
    choose_strategy(launch, schedule);
    ir::verify(launch.kernel);
  });
  choose_threads(schedule);
  if (config.gpu) {
    if (overlaps) overlap_transfers(schedule);
    if (config.pipeline) hoist_invariants(schedule.steps);
    if (config.move_buffers) share_memory(schedule);
    batch_for_gpu(schedule);
    return schedule;
  }
  for_each_launch(schedule.steps, [&](Launch& launch) { choose_atomics(launch, config); });
  if (overlaps) {
    overlap_transfers(schedule);
    split_producers(schedule.steps, config.knobs);
  }
  if (config.pipeline) {
    hoist_invariants(schedule.steps);
    link_dependents(schedule.steps);
    pipeline(schedule);
    roll_temporaries(schedule);
  }
  if (config.overlap) overlap_branches(schedule.steps, config);
  if (config.move_buffers) share_memory(schedule);
  for_each_launch(schedule.steps, [&](Launch& launch) {
    bundle_accesses(launch, config);
    find_leading_accesses(launch, config);
  });
  return schedule;
}

}  // namespace sennit::passes
