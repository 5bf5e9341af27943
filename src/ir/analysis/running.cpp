#include "ir/analysis/running.hpp"

namespace sennit::ir {

std::vector<bool> find_running(const Kernel& kernel) {
  std::vector<bool> running(kernel.body.size());
  for (std::vector<bool> before(1, true); before != running;) {
    before = running;
    for (Id id = 0; id < kernel.size(); ++id) {
      const Instr& instr = kernel.body[id];
      const bool carries = instr.kind == Kind::Apply || is_variable(instr.kind) ||
                           instr.kind == Kind::Read || instr.kind == Kind::Assign;
      running[id] =
          running[id] || instr.kind == Kind::Accumulator ||
          (carries && std::ranges::any_of(instr.operands(), [&](Id arg) { return running[arg]; }));
      if (instr.kind == Kind::Assign && running[id]) running[instr.args[0]] = true;
    }
  }
  return running;
}

std::vector<bool> find_guarded(const Kernel& kernel) {
  const Nesting nesting(kernel.body);
  std::vector<bool> depends(kernel.body.size()), guarded(kernel.body.size());
  for (std::vector<bool> before(1, true); before != depends;) {
    before = depends;
    for (Id id = 0; id < kernel.size(); ++id) {
      const Instr& instr = kernel.body[id];
      const Id around = nesting.parent[id];
      if (around != none && depends[around]) guarded[id] = true;
      if (guarded[id] || instr.kind == Kind::Accumulator ||
          std::ranges::any_of(instr.operands(), [&](Id arg) { return depends[arg]; }))
        depends[id] = true;
      if (instr.kind == Kind::Assign && depends[id]) depends[instr.args[0]] = true;
      if (!is_exit(instr.kind) || !depends[id]) continue;
      const Id left = nesting.target[id];
      const Id first = instr.kind == Kind::Break ? left : id + 1;  // a loop's later passes too
      std::fill(guarded.begin() + first, guarded.begin() + nesting.end[left], true);
    }
  }
  return guarded;
}

}  // namespace sennit::ir
