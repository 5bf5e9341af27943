#include "trace/join.hpp"

#include "ir/evaluate.hpp"

namespace sennit::trace {
namespace {

using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::Op;
using ir::Type;

/// Runs a raw trace symbolically. Its accumulators are the inputs, as Index instructions.
class Flattener {
 public:
  Flattener(Trace& trace, const Source& source) : registers_(trace.raw.body.size(), ir::none) {
    trace.views.clear();
    for (Id id = 0; id < trace.raw.size(); ++id) {
      Instr instr = trace.raw.body[id];
      if (instr.kind == Kind::Number)
        instr = ir::make(Kind::Const, instr.type, {}, trace.numbers[instr.imm]);
      if (instr.kind == Kind::Accumulator) instr.kind = Kind::Index;
      if (!visit(id, instr))
        fail(
            source,
            "a reducer's init and join may use only their arguments, host numbers, select and if_");
    }
  }

  /// Accumulator r is the r-th instruction of a trace of rank 0.
  [[nodiscard]] Id final_value(std::size_t accumulator) const { return registers_[accumulator]; }

  ir::Kernel flat;

 private:
  bool visit(Id id, Instr instr) {
    const Id target = instr.args[0];
    for (Id& arg : instr.operands()) arg = registers_[arg];
    switch (instr.kind) {
      case Kind::Const:
      case Kind::Index:
      case Kind::Apply: registers_[id] = flat.add(instr); return true;
      case Kind::Assign: registers_[target] = guarded(instr.args[1], instr.args[0]); return true;
      case Kind::If: conditions_.push_back(instr.args[0]); return true;
      case Kind::Else:
        conditions_.back() =
            flat.add(ir::make_apply(Op::Not, Type::Bool, Type::Bool, {conditions_.back()}));
        return true;
      case Kind::End: conditions_.pop_back(); return true;
      default: return false;
    }
  }

  Id guarded(Id value, Id otherwise) {
    const Type type = flat.body[value].type;
    for (const Id condition : conditions_)
      value = flat.add(ir::make_apply(Op::Select, type, type, {condition, value, otherwise}));
    return value;
  }

  std::vector<Id> registers_;
  std::vector<Id> conditions_;
};

}  // namespace

ir::Join trace_join(Tracer& tracer, const Source& source, const detail::Reducers& reducers) {
  std::vector<ir::Reduction> twice(reducers.parts.begin(), reducers.parts.end());
  twice.insert(twice.end(), reducers.parts.begin(), reducers.parts.end());
  const std::size_t count = reducers.parts.size();
  const Flattener init(tracer.trace(source, 0, reducers.parts,
                                    [&](const Ref*, const Ref* into) { reducers.init(into); }),
                       source);
  const Flattener join(
      tracer.trace(source, 0, twice,
                   [&](const Ref*, const Ref* into) { reducers.join(into, into + count); }),
      source);

  std::vector<ir::Bits> values;
  for (const Instr& instr : init.flat.body) {
    const auto arg = [&](int k) { return instr.args[k] == ir::none ? 0 : values[instr.args[k]]; };
    values.push_back(instr.kind == Kind::Index ? 0 : ir::evaluate(instr, arg(0), arg(1), arg(2)));
  }
  ir::Join result{.body = join.flat.body};
  for (std::size_t r = 0; r < count; ++r) {
    if (reducers.parts[r].combine != ir::Combine::Custom) {
      result.body[r].kind = result.body[count + r].kind =
          Kind::Const;  // the join has no use for these
      result.body[r].imm = result.body[count + r].imm = 0;
      continue;
    }
    result.body[r].imm = 2 * result.outputs.size();
    result.body[count + r].imm = 2 * result.outputs.size() + 1;
    result.outputs.push_back(join.final_value(r));
    result.identities.push_back(values[init.final_value(r)]);
  }
  return result;
}

}  // namespace sennit::trace
