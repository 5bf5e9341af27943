#include "trace/contract.hpp"

namespace sennit::trace {
namespace {

using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::none;
using ir::Op;

bool applies(const Instr& instr, Op op) {
  return instr.kind == Kind::Apply && instr.op == op && ir::is_float(instr.type);
}

/// Marks each product that the sum using it takes in.
std::vector<bool> find_absorbed(const ir::Kernel& kernel) {
  std::vector<int> uses(kernel.body.size());
  for (const Instr& instr : kernel.body) {
    for (const Id arg : instr.operands()) ++uses[arg];
  }
  std::vector<bool> absorbed(kernel.body.size());
  for (const Instr& instr : kernel.body) {
    if (!applies(instr, Op::Add) && !applies(instr, Op::Sub)) continue;
    // By side, never by position in the trace: compilers evaluate operands in different orders.
    for (const Id arg : instr.operands()) {
      absorbed[arg] = uses[arg] == 1 && applies(kernel.body[arg], Op::Mul);
      if (absorbed[arg]) break;
    }
  }
  return absorbed;
}

}  // namespace

ir::Kernel contract(const ir::Kernel& kernel) {
  const std::vector<bool> absorbed = find_absorbed(kernel);
  std::vector<Id> renamed(kernel.body.size(), none);
  ir::Kernel result = kernel;
  result.body.clear();
  for (Id id = 0; id < kernel.size(); ++id) {
    if (absorbed[id]) continue;
    Instr instr = kernel.body[id];
    const bool sum = applies(instr, Op::Add) || applies(instr, Op::Sub);
    if (sum && (absorbed[instr.args[0]] || absorbed[instr.args[1]])) {
      const int side = absorbed[instr.args[0]] ? 0 : 1;
      const Instr& product = kernel.body[instr.args[side]];
      Id factor = renamed[product.args[0]];
      Id addend = renamed[instr.args[1 - side]];
      if (instr.op == Op::Sub) {
        Id& negated = side == 0 ? addend : factor;
        negated = result.add(ir::make_apply(Op::Neg, instr.type, instr.type, {negated}));
      }
      instr = ir::make_apply(Op::Fma, instr.type, instr.type,
                             {factor, renamed[product.args[1]], addend});
    } else {
      for (Id& arg : instr.operands()) arg = renamed[arg];
    }
    renamed[id] = result.add(instr);
  }
  return result;
}

}  // namespace sennit::trace
