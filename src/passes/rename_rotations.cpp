#include <algorithm>

#include "passes/passes.hpp"

namespace sennit::passes {

void rename_rotations(Schedule& schedule) {
  std::vector<bool> must_stay(
      schedule.buffers.size());  // a callback may use the user's own pointer
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    if (!graph::is_foreign(launch.role)) return;
    for (const ir::ViewBinding& view : launch.views)
      must_stay[view.buffer] = schedule.buffers[view.buffer].exposed;
  });
  bool all_aligned = true;
  for_each_launch(schedule.steps, [&](Launch& launch) {
    launch.renames =
        launch.role == Role::Rotate &&
        std::ranges::all_of(launch.views, [&](const ir::ViewBinding& view) {
          return !must_stay[view.buffer] && ir::is_contiguous(view.layout) &&
                 view.layout.strides == launch.views[0].layout.strides &&
                 ir::bytes_of(view.layout) == ir::Interval{0, schedule.buffers[view.buffer].bytes};
        });
    if (!launch.renames) return;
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
