// A lane's partial result is not the serial loop's, so it may take a branch that the serial loop
// skips, as in `ok = ok && f(i)`. That shows only if the branch can fail, or might never end.
#include "ir/analysis/running.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

bool is_loaded(const ir::Kernel& kernel, Id index) {
  std::vector<bool> needed(index + 1);
  needed[index] = true;
  for (Id id = index; id >= 0; --id) {
    if (!needed[id]) continue;
    if (kernel.body[id].kind == Kind::Load) return true;
    for (const Id arg : kernel.body[id].operands()) needed[arg] = true;
  }
  return false;
}

}  // namespace

void order_reduction(Checked& /*schedule*/, KernelStep& launch) {
  ir::Kernel& kernel = launch.kernel;
  if (kernel.reductions.empty() || kernel.scan != ir::Scan::None ||
      !(kernel.has_checks() || kernel.has(Kind::Loop)))
    return;
  const std::vector<bool> guarded = ir::find_guarded(kernel);
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    // An index that is data is seldom wrong, and gathers should stay parallel.
    if (guarded[id] && (instr.kind == Kind::Loop || instr.kind == Kind::Check ||
                        (ir::checks_index(instr.kind) && !is_loaded(kernel, instr.args[0]))))
      kernel.scan = ir::Scan::Serial;
  }
}

}  // namespace sennit::passes
