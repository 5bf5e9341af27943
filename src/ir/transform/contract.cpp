#include "ir/transform/contract.hpp"

#include "ir/rewriter.hpp"

namespace sennit::ir {
namespace {

bool applies(const Instr& instr, Op op) {
  return instr.kind == Kind::Apply && instr.op == op && is_float(instr.type) &&
         !is_half(instr.type);
}

/// Marks each product that the sum using it takes in.
std::vector<bool> find_absorbed(const Kernel& kernel) {
  const std::vector<int> uses = kernel.count_uses();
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

Kernel contract(const Kernel& kernel) {
  const std::vector<bool> absorbed = find_absorbed(kernel);
  Rewriter rewriter(kernel);
  return rewriter.run([&](Id id, const Instr& instr) {
    if (absorbed[id]) return none;
    const auto& old_args = kernel.body[id].args;
    const bool sum = applies(instr, Op::Add) || applies(instr, Op::Sub);
    if (!sum || (!absorbed[old_args[0]] && !absorbed[old_args[1]])) return rewriter.add(instr);
    const int side = absorbed[old_args[0]] ? 0 : 1;
    const Instr product = rewriter.renamed(kernel.body[old_args[side]]);
    Id factor = product.args[0];
    Id addend = instr.args[1 - side];
    if (instr.op == Op::Sub) {
      Id& negated = side == 0 ? addend : factor;
      negated = rewriter.apply(Op::Neg, {negated});
    }
    return rewriter.apply(Op::Fma, {factor, product.args[1], addend});
  });
}

}  // namespace sennit::ir
