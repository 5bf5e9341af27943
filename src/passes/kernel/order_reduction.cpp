// A lane's partial result is not the serial loop's, so it may take a branch that the serial loop
// skips, as in `ok = ok && f(i)`. That shows only if the branch can fail, or might never end.
#include "ir/analysis/running.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

bool is_loaded(const ir::Kernel& kernel, Id index) {
  return std::ranges::any_of(kernel.sources_of({&index, 1}),
                             [&](Id id) { return kernel.body[id].kind == Kind::Load; });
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
