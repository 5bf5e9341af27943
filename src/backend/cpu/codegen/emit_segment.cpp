#include "backend/cpu/codegen/emit_body.hpp"

#include <limits>

#include "backend/cpu/codegen/emit_operation.hpp"

namespace sennit::backend::cpu {
namespace {

class SegmentStart {
 public:
  SegmentStart(Emitter& emit, const BodyContext& context, ArrayRef<Value*> indices)
      : emit_(emit), context_(context), indices_(indices), values_(context.kernel.body.size()) {}

  Value* value(Id id) {
    const Instr& instr = context_.kernel.body[id];
    if (instr.kind == Kind::Const) return emit_.constant(instr.imm, instr.type);
    if (instr.kind == Kind::Number) return context_.numbers[instr.imm];
    if (instr.kind == Kind::Size) return context_.sizes[instr.imm];
    if (instr.kind == Kind::Index) return indices_[instr.imm];
    if (values_[id]) return values_[id];
    llvm::SmallVector<Value*> operands;
    for (const Id arg : instr.operands()) operands.push_back(value(arg));
    return values_[id] = emit_apply(emit_, instr, operands);
  }

  /// How many more iterations a cut keeps its course for, unsigned.
  Value* further(Id id) {
    const Instr& cut = context_.kernel.body[id];
    const bool first_rises = context_.analysis.spread[cut.args[0]] == Spread::Rising;
    Value *rising = value(cut.args[first_rises ? 0 : 1]),
          *level = value(cut.args[first_rises ? 1 : 0]);
    Value* unwrapped =
        emit_.CreateSub(emit_.getInt64(std::numeric_limits<std::int64_t>::max()), rising);
    Value* kept = ir::is_comparison(cut.op) ? of_comparison(cut.op, first_rises, rising, level)
                                            : of_division(cut.op, rising, level);
    return emit_.umin(kept, unwrapped);
  }

 private:
  Value* of_comparison(Op op, bool first_rises, Value* rising, Value* level) {
    Value *gap = emit_.CreateSub(level, rising), *for_ever = emit_.getInt64(-1);
    Value* while_below = emit_.CreateSelect(emit_.CreateICmpSLT(rising, level),
                                            emit_.CreateSub(gap, emit_.getInt64(1)), for_ever);
    if (op == Op::Eq || op == Op::Ne)
      return emit_.CreateSelect(emit_.CreateICmpEQ(rising, level), gap, while_below);
    const bool turns_at_level = (op == Op::Lt || op == Op::Ge) == first_rises;
    return turns_at_level ? while_below
                          : emit_.CreateSelect(emit_.CreateICmpSLE(rising, level), gap, for_ever);
  }

  /// The divisor is positive.
  Value* of_division(Op op, Value* rising, Value* by) {
    Value* one = emit_.getInt64(1);
    if (op == Op::And || op == Op::Shr) {
      Value* mask = op == Op::And ? by : emit_.CreateSub(emit_.CreateShl(one, by), one);
      return emit_.CreateSub(mask, emit_.CreateAnd(rising, mask));
    }
    Value* rest = emit_operation(emit_, Op::Mod, ir::Type::I64, {rising, by});
    return emit_.CreateSelect(emit_.CreateIsNeg(rising), emit_.CreateNeg(rest),
                              emit_.CreateSub(emit_.CreateSub(by, one), rest));
  }

  Emitter& emit_;
  const BodyContext& context_;
  ArrayRef<Value*> indices_;
  std::vector<Value*> values_;
};

}  // namespace

Value* begin_segment(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices, Value* most) {
  SegmentStart start(emit, context, indices);
  context.segment = {indices.back(), {}};
  Value* further = emit.CreateSub(most, emit.getInt64(1));
  for (const Id id : context.plan.row_cuts) {
    context.segment.first_values[id] = start.value(id);
    further = emit.umin(further, start.further(id));
  }
  return emit.CreateAdd(further, emit.getInt64(1));
}

}  // namespace sennit::backend::cpu
