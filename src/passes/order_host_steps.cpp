// A host step is taken to read all exposed memory, which keeps the stores before it. It may write
// there too, so it also writes a token that every user of that memory reads. Writing the token, and
// not the memory, means that a step which throws spoils only what it declared.
#include <algorithm>

#include "passes/passes.hpp"

namespace sennit::passes {

void order_host_steps(Lowered& schedule) {
  const auto is_host_step = [](const Launch& launch) {
    return launch.role == Role::Host && !launch.as<CallbackStep>()->foreign.is_ours;
  };
  bool has_host_step = false;
  std::vector<bool> is_used(schedule.buffers.size());
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    has_host_step |= is_host_step(launch);
    for (const ir::ViewBinding& view : launch.views) is_used[view.buffer] = true;
  });
  std::vector<ir::ViewBinding> exposed;
  for (int buffer = 0; has_host_step && buffer < std::ssize(schedule.buffers); ++buffer) {
    const BufferInfo& facts = schedule.buffers[buffer];
    if (is_used[buffer] && facts.exposed && facts.bytes > 0)
      exposed.push_back(
          {buffer, {.extents = {facts.bytes}, .strides = {1}, .rank = 1, .type = Type::U8}});
  }
  if (exposed.empty()) return;

  const int token = schedule.add_buffer({}, {});
  ++schedule.first_made;  // it needs no memory
  const auto is_exposed = [&](const ir::ViewBinding& view) {
    return schedule.buffers[view.buffer].exposed;
  };
  for_each_launch<CallbackStep>(schedule.steps, [&](CallbackStep& launch) {
    if (!is_host_step(launch)) return;
    launch.views.insert(launch.views.end(), exposed.begin(), exposed.end());
    launch.foreign.uses.resize(launch.views.size());
    launch.foreign.undeclared = exposed.size();
  });
  for_each_launch(schedule.steps, [&](Launch& launch) {
    if (std::ranges::any_of(launch.views, is_exposed))
      launch.order.push_back(value_footprint(token, Type::Bool, is_host_step(launch)));
  });
}

}  // namespace sennit::passes
