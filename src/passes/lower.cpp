#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

Launch lower_loop(const graph::Program& program, const graph::Loop& loop) {
  Launch launch{.role = loop.role,
                .loops = {loop.source},
                .body = loop.body->id,
                .kernel = loop.body->kernel,
                .range = loop.range,
                .views = loop.views,
                .results = loop.results};
  for (ir::ViewBinding& view : launch.views) {
    const graph::Buffer& buffer = program.buffers[view.buffer];
    view.buffer = buffer.home;
    view.layout.offset += buffer.offset_in_home;
  }
  for (int k = 0; k < launch.kernel.numbers; ++k) launch.numbers.push_back(loop.first_number + k);
  launch.known.resize(launch.numbers.size());
  for (const int k : loop.body->numbers_in_addresses) {
    launch.known[k] = program.numbers[launch.numbers[k]];
  }
  return launch;
}

std::vector<Step> lower_nodes(const graph::Program& program,
                              const std::vector<graph::Node>& nodes) {
  std::vector<Step> steps;
  steps.reserve(nodes.size());
  for (const graph::Node& node : nodes) {
    if (const auto* loop = std::get_if<graph::Loop>(&node)) {
      steps.emplace_back(lower_loop(program, *loop));
    } else {
      const auto& control = std::get<graph::Control>(node);
      steps.emplace_back(Control{control, lower_nodes(program, control.body)});
    }
  }
  return steps;
}

}  // namespace

Schedule lower(const graph::Program& program, const Config& config) {
  Schedule schedule{.config = config, .steps = lower_nodes(program, program.nodes)};
  for (const graph::Buffer& buffer : program.buffers) {
    schedule.buffers.push_back(
        {std::string(buffer.label), buffer.bytes, buffer.is_array, buffer.kept, buffer.aligned});
  }
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    if (launch.role == Role::Loop) ++schedule.loops_recorded;
  });
  return schedule;
}

}  // namespace sennit::passes
