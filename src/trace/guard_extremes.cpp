#include "trace/guard_extremes.hpp"

#include "ir/reduction.hpp"

namespace sennit::trace {
namespace {

using ir::Id;
using ir::Instr;
using ir::Kind;

/// The operation that `instr` should go through, if it updates an extreme.
std::optional<ir::Op> extreme_updated_by(const ir::Kernel& kernel, const Instr& instr) {
  if (instr.kind != Kind::Assign) return std::nullopt;
  const Instr& target = kernel.body[instr.args[0]];
  if (target.kind == Kind::Accumulator && kernel.scan == ir::Scan::None)
    return extreme_of(kernel.reduction_of(target));
  const bool is_nested =
      target.is_array() && target.op != Instr{}.op && kernel.body[instr.args[2]].kind == Kind::Lane;
  return is_nested ? std::optional(target.op) : std::nullopt;
}

bool goes_through(ir::Op op, const ir::Kernel& kernel, const Instr& assign) {
  const Instr* first = &kernel.body[assign.args[1]];
  while (first->kind == Kind::Apply && first->op == op) first = &kernel.body[first->args[0]];
  return first->kind == Kind::Read && first->args[0] == assign.args[0];
}

}  // namespace

std::optional<ir::Op> extreme_of(ir::Reduction reduction) {
  if (reduction.combine != ir::Combine::Min && reduction.combine != ir::Combine::Max)
    return std::nullopt;
  return ir::op_of(reduction);
}

ir::Kernel guard_extremes(const ir::Kernel& kernel) {
  ir::Kernel result = kernel;
  result.body.clear();
  std::vector<Id> renamed;
  for (const Instr& old : kernel.body) {
    Instr instr = old;
    for (Id& arg : instr.operands()) arg = renamed[arg];
    if (instr.is_array()) instr.op = Instr{}.op;
    if (const auto op = extreme_updated_by(kernel, old); op && !goes_through(*op, kernel, old)) {
      const ir::Type type = kernel.body[old.args[0]].type;
      const Id so_far = result.add(ir::make(Kind::Read, type, {instr.args[0], instr.args[2]}));
      instr.args[1] = result.add(ir::make_apply(*op, type, type, {so_far, instr.args[1]}));
    }
    renamed.push_back(result.add(instr));
  }
  return result;
}

}  // namespace sennit::trace
