#include "trace/guard_extremes.hpp"

#include "ir/reduction.hpp"

namespace sennit::trace {
namespace {

using ir::Id;
using ir::Instr;
using ir::Kind;

bool is_unguarded(const ir::Kernel& kernel, const Instr& instr) {
  if (instr.kind != Kind::Assign || kernel.body[instr.args[0]].kind != Kind::Accumulator)
    return false;
  const ir::Reduction reduction = kernel.reduction_of(kernel.body[instr.args[0]]);
  if (reduction.combine != ir::Combine::Min && reduction.combine != ir::Combine::Max) return false;
  const Instr* first = &kernel.body[instr.args[1]];
  while (first->kind == Kind::Apply && first->op == ir::op_of(reduction))
    first = &kernel.body[first->args[0]];
  return first->kind != Kind::Read || first->args[0] != instr.args[0];
}

}  // namespace

ir::Kernel guard_extremes(const ir::Kernel& kernel) {
  ir::Kernel result = kernel;
  result.body.clear();
  std::vector<Id> renamed;
  for (const Instr& old : kernel.body) {
    Instr instr = old;
    for (Id& arg : instr.operands()) arg = renamed[arg];
    if (is_unguarded(kernel, old)) {
      const ir::Reduction reduction = kernel.reduction_of(kernel.body[old.args[0]]);
      const Id so_far = result.add(ir::make(Kind::Read, reduction.type, {instr.args[0]}));
      instr.args[1] = result.add(ir::make_apply(ir::op_of(reduction), reduction.type,
                                                reduction.type, {so_far, instr.args[1]}));
    }
    renamed.push_back(result.add(instr));
  }
  return result;
}

}  // namespace sennit::trace
