#include <algorithm>

#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// Where addresses are fixed before a run, the number of exchanges must be known by then too.
void hold_conditional_rotations(const Schedule& schedule, const std::vector<Step>& steps,
                                bool is_conditional, std::vector<bool>& must_stay) {
  for (const Step& step : steps) {
    if (const auto* control = std::get_if<Control>(&step)) {
      hold_conditional_rotations(schedule, control->body, is_conditional || control->condition,
                                 must_stay);
    } else if (const Launch& launch = *step_as<Launch>(step); launch.role == Role::Rotate) {
      for (const ir::ViewBinding& view : launch.views) {
        const BufferInfo& buffer = schedule.buffers[view.buffer];
        if (is_conditional || buffer.is_merged || buffer.is_unaligned_on_gpu())
          must_stay[view.buffer] = true;
      }
    }
  }
}

}  // namespace

void rename_rotations(Resolved& schedule) {
  std::vector<bool> must_stay(schedule.buffers.size());
  // A callback may use the user's own pointer.
  for_each_launch<CallbackStep>(schedule.steps, [&](const Launch& launch) {
    for (const ir::ViewBinding& view : launch.views)
      must_stay[view.buffer] = schedule.buffers[view.buffer].exposed;
  });
  if (schedule.config.fixes_addresses)
    hold_conditional_rotations(schedule, schedule.steps, false, must_stay);
  bool all_aligned = true;
  for_each_launch<KernelStep>(schedule.steps, [&](KernelStep& launch) {
    launch.exchanges_addresses =
        launch.role == Role::Rotate &&
        std::ranges::all_of(launch.views, [&](const ir::ViewBinding& view) {
          return !must_stay[view.buffer] && ir::is_contiguous(view.layout) &&
                 view.layout.strides == launch.views[0].layout.strides &&
                 ir::bytes_of(view.layout) == ir::Interval{0, schedule.buffers[view.buffer].bytes};
        });
    if (!launch.renames()) return;
    for (const ir::ViewBinding& view : launch.views) {
      schedule.buffers[view.buffer].rotates = true;
      all_aligned = all_aligned && schedule.buffers[view.buffer].aligned;
    }
  });
  for (BufferInfo& buffer : schedule.buffers) {
    if (buffer.rotates) buffer.aligned = all_aligned;
  }
}

}  // namespace sennit::passes
