#include "trace/check_accumulators.hpp"

#include <algorithm>

namespace sennit::trace {
namespace {

using ir::Combine;
using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::Op;

bool is_foreign(Op op, Combine combine) {
  switch (op) {
    case Op::Add:
    case Op::Sub: return combine != Combine::Sum;
    case Op::Mul:
    case Op::Div: return combine != Combine::Prod;
    case Op::Min: return combine != Combine::Min;
    case Op::Max: return combine != Combine::Max;
    default: return false;
  }
}

const Instr& without_casts(const ir::Kernel& kernel, Id id) {
  while (kernel.body[id].kind == Kind::Apply && kernel.body[id].op == Op::Cast) {
    id = kernel.body[id].args[0];
  }
  return kernel.body[id];
}

std::string_view advice(Combine combine) {
  if (combine == Combine::Sum) return "sum += value";
  if (combine == Combine::Prod) return "product *= value";
  return combine == Combine::Min ? "m = min(m, value)" : "m = max(m, value)";
}

void check(const ir::Kernel& kernel, Id accumulator, const Source& source) {
  const ir::Reduction reduction = kernel.reductions[kernel.body[accumulator].imm];
  const auto is_old_value = [&](Id id) {
    const Instr& instr = without_casts(kernel, id);
    return instr.kind == Kind::Read && instr.args[0] == accumulator;
  };
  bool read = false;
  bool conditional = false;
  for (const Instr& instr : kernel.body) {
    read = read || (instr.kind == Kind::Read && instr.args[0] == accumulator);
    conditional = conditional || instr.kind == Kind::If || ir::is_exit(instr.kind);
    if (instr.kind != Kind::Assign || instr.args[0] != accumulator) continue;
    const Instr& value = without_casts(kernel, instr.args[1]);
    const bool overwritten = !read && !conditional;
    const bool foreign = reduction.type != ir::Type::Bool && value.kind == Kind::Apply &&
                         is_foreign(value.op, reduction.combine) &&
                         std::ranges::any_of(value.operands(), is_old_value);
    if (overwritten || foreign) {
      fail(source, "the accumulator of a {} may change only by that operation: write {}",
           ir::name_of(reduction.combine), advice(reduction.combine));
    }
  }
}

}  // namespace

void check_accumulators(const ir::Kernel& kernel, const Source& source) {
  for (Id id = 0; id < kernel.size(); ++id) {
    if (kernel.body[id].kind == Kind::Accumulator) check(kernel, id, source);
  }
}

}  // namespace sennit::trace
