#include "ir/transform/dead_code.hpp"

#include "ir/analysis/running.hpp"
#include "ir/rewriter.hpp"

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

void keep_needed_checks(const Kernel& kernel, std::vector<bool>& dropped) {
  const Nesting nesting(kernel.body);
  const std::vector<bool> live = find_live(kernel, dropped);
  const std::vector<bool> running = find_running(kernel);
  std::vector<bool> is_read(kernel.views.size());
  for (Id id = 0; id < kernel.size(); ++id) {
    if (live[id] && kernel.body[id].kind == Kind::Load) is_read[kernel.body[id].imm] = true;
  }
  // A check also serves later indices that equal its own, so its own need not be live. It is enough
  // that it could be worked out from the views that the rest reads.
  std::vector<bool> is_at_hand(kernel.body.size());
  Id end_of_whiles = 0;  // an assertion before that may be what makes one of them end
  for (Id id = 0; id < kernel.size(); ++id) {
    if (live[id] && kernel.body[id].kind == Kind::Loop)
      end_of_whiles = std::max(end_of_whiles, nesting.end[id]);
  }
  const auto at_hand = [&](Id id) { return is_at_hand[id]; };
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    const bool is_repeatable = is_pure(instr.kind) || checks_index(instr.kind) ||
                               (instr.kind == Kind::Load && is_read[instr.imm]);
    // The length of a slice may come from elsewhere, and its check still guards the access.
    const auto needed = instr.operands().first(checks_index(instr.kind) ? 1 : instr.count());
    is_at_hand[id] =
        !running[id] && (live[id] || (is_repeatable && std::ranges::all_of(needed, at_hand)));
    const Id around = nesting.parent[id];
    if (checks_index(instr.kind) && is_at_hand[id] && (around == none || live[around]))
      dropped[id] = false;
    if (instr.kind == Kind::Check && id < end_of_whiles && !running[instr.args[0]])
      dropped[id] = false;
  }
}

void remove_dead_code(Kernel& kernel, const std::vector<bool>& dropped) {
  const std::vector<bool> live = find_live(kernel, dropped);
  Rewriter out(kernel);
  kernel = out.run([&](Id id, const Instr& instr) { return live[id] ? out.add(instr) : none; });
}

}  // namespace sennit::ir
