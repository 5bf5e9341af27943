#include "trace/scan.hpp"

#include "ir/analysis/running.hpp"
#include "ir/reduction.hpp"
#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"

namespace sennit::trace {
namespace {

/// Whether `instr`, which depends on the accumulator, leaves its updates free to be regrouped.
bool keeps_regroupable(const Instr& instr, const std::vector<bool>& running,
                       ir::Reduction reduction) {
  const auto is_running = [&](Id arg) { return running[arg]; };
  if (instr.kind == Kind::Var || instr.kind == Kind::Assign)
    return instr.count() > 0 && is_running(instr.args[instr.kind == Kind::Assign ? 1 : 0]);
  if (instr.kind != Kind::Apply) return true;
  const bool wraps = reduction.combine != Combine::Min && reduction.combine != Combine::Max &&
                     reduction.type != Type::Bool;
  const bool is_wider =
      ir::is_integer(instr.type) && ir::size_of(instr.type) >= ir::size_of(reduction.type);
  if (instr.type != reduction.type && !(wraps && is_wider)) return false;
  const auto count = std::ranges::count_if(instr.operands(), is_running);
  if (instr.op == Op::Select) return count == 2 && !is_running(instr.args[0]);
  const bool subtracts =
      instr.op == Op::Sub && reduction.combine == Combine::Sum && is_running(instr.args[0]);
  return count == 1 && (instr.op == Op::Cast || instr.op == ir::op_of(reduction) || subtracts);
}

}  // namespace

bool can_regroup(const ir::Kernel& kernel) {
  const std::vector<bool> running = ir::find_running(kernel);
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    const bool shows =
        !running[id] && std::ranges::any_of(instr.operands(), [&](Id arg) { return running[arg]; });
    if (shows || instr.is_chosen_by_data ||
        (running[id] && !keeps_regroupable(instr, running, kernel.reductions[0])))
      return false;
  }
  return true;
}

ir::Scan scan_for(std::span<const ir::Reduction> reductions) {
  if (!ir::is_float(reductions[0].type)) return ir::Scan::Exact;
  // Which zero or NaN a minimum keeps depends on the order.
  return ir::is_sum_or_product(reductions[0].combine) ? ir::Scan::Blocked : ir::Scan::Serial;
}

ir::Kernel with_shadows(const ir::Kernel& kernel) {
  const std::vector<bool> running = ir::find_running(kernel);
  std::vector<Id> shadow(kernel.body.size());
  ir::Rewriter out(kernel);
  ir::Kernel result = out.run([&](Id id, const Instr& instr) {
    const Id copy = out.add(instr);
    Instr twin = kernel.body[id];
    for (Id& arg : twin.operands()) arg = shadow[arg];
    if (twin.kind == Kind::Accumulator) twin.imm += kernel.reductions.size();
    shadow[id] = running[id] ? out.add(twin) : copy;
    return copy;
  });
  ir::remove_dead_code(result);
  return result;
}

}  // namespace sennit::trace
