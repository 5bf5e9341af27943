// Streams and events become buffers with no memory, so that every pass keeps their order as it
// keeps the data's. Each call on a stream reads its *order* buffer, which markers write. Callbacks
// and prints also write its *effect* buffer, since they may do more than they declare. So do
// transfers, which also all write one more buffer: out of order, they could deadlock.
#include <map>

#include "passes/passes.hpp"
#include "passes/sites.hpp"

namespace sennit::passes {
namespace {

class Lowerer {
 public:
  explicit Lowerer(const graph::Program& program) : program_(program) {}

  std::vector<Step> lower(const std::vector<graph::Node>& nodes) {
    std::vector<Step> steps;
    steps.reserve(nodes.size());
    std::map<int, int> last_kernel;  // by stream
    for (const graph::Node& node : nodes) {
      const auto* loop = std::get_if<graph::Loop>(&node);
      if (!loop) {
        const auto& control = std::get<graph::Control>(node);
        steps.emplace_back(Control{control, lower(control.body)});
        last_kernel.clear();
        continue;
      }
      const auto before = last_kernel.find(loop->stream);
      const bool is_dependent = loop->foreign.programmatic && before != last_kernel.end();
      steps.push_back(lower(*loop, is_dependent ? before->second : -1));
      if (loop->role == Role::Loop || loop->role == Role::Native)
        last_kernel[loop->stream] = calls_ - 1;
      if (loop->role == Role::Host || loop->transfer) last_kernel.erase(loop->stream);
    }
    return steps;
  }

 private:
  [[nodiscard]] Footprint token(int id, bool effect, bool write) const {
    const int buffer = static_cast<int>(program_.buffers.size()) + 2 * id + (effect ? 1 : 0);
    return value_footprint(buffer, Type::Bool, write);
  }

  [[nodiscard]] std::vector<Footprint> order_of(const graph::Loop& loop) const {
    const int stream = loop.stream;
    if (graph::is_marker(loop.role)) {
      return {token(stream, false, true), token(loop.event, false, loop.role == Role::Signal)};
    }
    std::vector<Footprint> order;
    if (program_.tokens > 0 && loop.role != Role::Fill)
      order.push_back(token(stream, false, false));
    if (loop.body ? !loop.body->kernel.texts.empty() : !loop.foreign.is_ours || loop.transfer)
      order.push_back(token(stream, true, true));
    if (loop.transfer) order.push_back(token(program_.tokens + 1, true, true));
    return order;
  }

  Step lower(const graph::Loop& loop, int primary) {
    Launch launch{.role = loop.role,
                  .loops = {loop.source},
                  .calls = {calls_++},
                  .site = sites_.of(loop),
                  .range = loop.range,
                  .end = loop.end,
                  .views = loop.views,
                  .results = loop.results,
                  .order = order_of(loop)};
    for (ir::ViewBinding& view : launch.views) {
      const graph::Buffer& buffer = program_.buffers[view.buffer];
      view.buffer = buffer.home;
      view.layout.offset += buffer.offset_in_home;
    }
    if (graph::is_marker(loop.role)) return MarkerStep{std::move(launch)};
    if (loop.transfer) return TransferStep{{std::move(launch), loop.foreign}, loop.transfer};
    if (!loop.body) return CallbackStep{{std::move(launch), loop.foreign}, primary};
    return with_arguments({std::move(launch), loop.body->kernel, loop.body->id}, loop);
  }

  [[nodiscard]] KernelStep with_arguments(KernelStep launch, const graph::Loop& loop) const {
    if (loop.role == Role::Loop) launch.sites = {launch.site};
    if (loop.role == Role::Fill) launch.kernel.views = {ir::param_for(loop.views[0].layout)};
    for (int k = 0; k < launch.kernel.numbers; ++k) launch.numbers.push_back(loop.first_number + k);
    launch.known.resize(launch.numbers.size());
    for (const int k : loop.body->numbers_in_addresses) {
      launch.known[k] = program_.numbers[launch.numbers[k]];
    }
    return launch;
  }

  const graph::Program& program_;
  Sites sites_;
  int calls_ = 0;
};

}  // namespace

Lowered lower(const graph::Program& program, const Config& config) {
  Lowered schedule{{.config = config, .steps = Lowerer(program).lower(program.nodes)}};
  for (const graph::Buffer& buffer : program.buffers)
    schedule.buffers.push_back({buffer, std::string(buffer.label)});
  for (int buffer = 0; buffer < std::ssize(program.buffers); ++buffer) {
    const int home = program.buffers[buffer].home;
    if (home != buffer)
      schedule.buffers[home].is_merged = schedule.buffers[buffer].is_merged = true;
  }
  schedule.buffers.resize(program.buffers.size() +
                          2 * (static_cast<std::size_t>(program.tokens) + 2));
  schedule.first_made = static_cast<int>(schedule.buffers.size());
  for (int buffer = 0; buffer < schedule.first_made; ++buffer)
    schedule.buffers[buffer].memory = buffer;
  for_each_launch(schedule.steps, [&](const Launch& launch) {
    if (launch.role == Role::Loop) ++schedule.loops_recorded;
    schedule.has_transfers |= launch.role == Role::Transfer;
  });
  return schedule;
}

}  // namespace sennit::passes
