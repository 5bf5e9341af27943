#include "passes/passes.hpp"

#include "ir/verify.hpp"

namespace sennit::passes {

Costed run_shared_passes(const graph::Program& program, const Config& config, PassRunner& run) {
  Lowered lowered = lower(program, config);
  run.after("lower", lowered);
  run("order_host_steps", order_host_steps, lowered);
  run("check_bounds", check_bounds, lowered);

  Checked checked{std::move(lowered)};
  run("order_reduction", order_reduction, checked);
  run("resolve_collisions", resolve_collisions, checked);

  Resolved resolved{std::move(checked)};
  if (config.move_buffers) run("rename_rotations", rename_rotations, resolved);
  if (config.reorder) run("nest_recurrence", nest_recurrence, resolved);
  if (config.reorder) run("orient_views", orient_views, resolved);
  if (config.reorder && config.has_vector_code) run("merge_stores", merge_stores, resolved);
  if (config.fuse) {
    // These come first, so that dead zero-fills keep nothing apart.
    run("remove_dead_stores", remove_dead_stores, resolved);
    run("shrink_fills", shrink_fills, resolved);
    if (config.overlap && resolved.has_transfers)
      run("tie_to_transfers", tie_to_transfers, resolved);
    run("fuse", fuse, resolved);
    run("forward_stores", forward_stores, resolved);
    run("remove_dead_stores", remove_dead_stores, resolved);
    // Vector code has pipelines instead, and work that runs once would not repay the compiling.
    if (!config.has_vector_code && config.replays) {
      run("unroll_repeats", unroll_repeats, resolved);
      run("remove_dead_stores", remove_dead_stores, resolved);
    }
    run("inline_producers", inline_producers, resolved);
    if (config.move_buffers) run("rotate_copies", rotate_copies, resolved);
    run("fuse_unequal", fuse_unequal, resolved);
  }
  if (config.reorder) run("simplify", simplify, resolved);
  if (config.reorder && config.fuse) run("merge_gathers", merge_gathers, resolved);
  if (config.reorder) run("interchange", interchange, resolved);
  for_each_launch<KernelStep>(resolved.steps,
                              [](const KernelStep& launch) { ir::verify(launch.kernel); });

  Fused fused{std::move(resolved)};
  run("choose_strategy", choose_strategy, fused);
  run("choose_threads", choose_threads, fused);
  return {std::move(fused)};
}

}  // namespace sennit::passes
