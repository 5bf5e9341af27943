#include "ir/dead_code.hpp"

namespace sennit::ir {

std::vector<bool> find_live(const Kernel& kernel, const std::vector<bool>& dropped) {
  const Nesting nesting(kernel.body);
  std::vector<std::vector<Id>> brings(kernel.body.size());  // what else a live instruction needs
  std::vector<Id> pending;
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    if (has_effect(instr.kind) || instr.kind == Kind::Accumulator) {
      if (dropped.empty() || !dropped[id]) pending.push_back(id);
    } else if (instr.kind == Kind::Assign) {
      brings[instr.args[0]].push_back(id);
    } else if (is_exit(instr.kind)) {
      brings[nesting.target[id]].push_back(id);
    } else if (instr.kind == Kind::Else || instr.kind == Kind::End) {
      brings[nesting.parent[id]].push_back(id);
    }
  }
  std::vector<bool> live(kernel.body.size());
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (id == none || live[id]) continue;
    live[id] = true;
    pending.push_back(nesting.parent[id]);
    for (const Id arg : kernel.body[id].operands()) pending.push_back(arg);
    pending.insert(pending.end(), brings[id].begin(), brings[id].end());
  }
  return live;
}

void remove_dead_code(Kernel& kernel, const std::vector<bool>& dropped) {
  const std::vector<bool> live = find_live(kernel, dropped);
  std::vector<Id> renamed(kernel.body.size(), none);
  Id kept = 0;
  for (Id id = 0; id < kernel.size(); ++id) {
    if (!live[id]) continue;
    Instr instr = kernel.body[id];
    for (Id& arg : instr.operands()) arg = renamed[arg];
    renamed[id] = kept;
    kernel.body[kept++] = instr;
  }
  kernel.body.resize(kept);
}

}  // namespace sennit::ir
