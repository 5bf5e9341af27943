#include "passes/collisions/colliding_loop.hpp"

#include <fmt/format.h>

#include <utility>

namespace sennit::passes {
namespace {

class AccessWriter {
 public:
  AccessWriter(const CollidingLoop& loop, const Schedule& schedule)
      : loop_(loop), schedule_(schedule) {}

  [[nodiscard]] std::string element(const Instr& access, int depth = 0) const {
    std::string indices;
    for (const Id index : access.indices())
      indices += (indices.empty() ? "" : ", ") + value(index, depth + 1, false);
    const std::string& label = schedule_.buffers[loop_.launch.views[access.imm].buffer].label;
    return fmt::format("\"{}\"{}", label, indices.empty() ? "" : '[' + indices + ']');
  }

 private:
  [[nodiscard]] std::string value(Id id, int depth, bool is_operand) const {
    constexpr int deepest = 6;
    const Instr& instr = loop_.launch.kernel.body[loop_.launch.kernel.as_written(id)];
    if (depth > deepest || ir::is_float(instr.type)) return "...";
    if (instr.kind == Kind::Index) return {ir::index_names[instr.imm]};
    if (loop_.facts.range_of(id).is_constant())
      return std::to_string(static_cast<std::int64_t>(loop_.facts.range_of(id).least));
    if (instr.kind == Kind::Load) return element(instr, depth);
    if (instr.kind != Kind::Apply) return "...";
    if (instr.op == Op::Cast) return value(instr.args[0], depth, is_operand);
    const char* symbol = ir::traits_of(instr.op).symbol;
    if (!symbol) return "...";
    const std::string text = fmt::format("{} {} {}", value(instr.args[0], depth + 1, true), symbol,
                                         value(instr.args[1], depth + 1, true));
    return is_operand ? '(' + text + ')' : text;
  }

  const CollidingLoop& loop_;
  const Schedule& schedule_;
};

}  // namespace

CollidingLoop::CollidingLoop(const KernelStep& loop, const Config& config)
    : launch(loop),
      accesses(loop.analyse().accesses),
      facts(loop.kernel, loop.range, loop.views, loop.known, loop.sizes),
      premises{.any_store_may_be_left = config.relaxes_collisions && !loop.kernel.keeps_order},
      collisions(ir::find_collisions(facts, accesses, premises)) {}

bool CollidingLoop::is_involved(const Instr& instr) const {
  return ir::is_access(instr.kind) &&
         std::ranges::any_of(collisions.found, [&](const ir::Collision& collision) {
           return ir::share_bytes(launch.views[collision.view], launch.views[instr.imm]);
         });
}

bool CollidingLoop::is_in_loop(Id id, bool inner_only) const {
  while ((id = facts.nesting.parent[id]) != ir::none) {
    const Instr& around = launch.kernel.body[id];
    if (inner_only ? around.is_inner() : ir::is_loop(around.kind)) return true;
  }
  return false;
}

std::string describe_collision(const CollidingLoop& loop, const Schedule& schedule) {
  const AccessWriter writer(loop, schedule);
  const ir::Collision& first = loop.collisions.found.front();
  const Instr& other = loop.launch.kernel.body[first.other];
  return fmt::format("one iteration's write to {} may meet another's {} {}",
                     writer.element(loop.launch.kernel.body[first.write]),
                     ir::writes(other.kind) ? "write to" : "read of", writer.element(other));
}

KernelStep make_companion(const KernelStep& loop, const ir::Box& range) {
  KernelStep made{{.role = range.rank == 0 ? Role::Scalar : Role::Loop,
                   .loops = loop.loops,
                   .calls = loop.calls,
                   .range = range,
                   .order = loop.order}};
  made.kernel.rank = range.rank;
  return made;
}

ir::Bits add_view(KernelStep& launch, const ir::ViewBinding& view) {
  launch.views.push_back(view);
  launch.kernel.views.push_back(ir::param_for(view.layout));
  return launch.views.size() - 1;
}

ir::ViewBinding make_array(Schedule& schedule, std::string label, Type type,
                           std::span<const std::int64_t> extents) {
  ir::Layout layout{.rank = static_cast<int>(extents.size()), .type = type};
  std::int64_t size = 1;
  for (int d = layout.rank - 1; d >= 0; --d) {
    layout.extents[d] = extents[d];
    layout.strides[d] = std::exchange(size, size * extents[d]);
  }
  const graph::BufferFacts facts{
      .bytes = size * ir::size_of(type), .is_array = layout.rank > 0, .kept = false, .fresh = true};
  return {schedule.add_buffer(std::move(label), facts), layout};
}

}  // namespace sennit::passes
