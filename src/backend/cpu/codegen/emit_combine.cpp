#include "backend/cpu/codegen/emit_combine.hpp"

#include "backend/cpu/codegen/emit_operation.hpp"
#include "backend/cpu/kernel_abi.hpp"
#include "ir/reduction.hpp"

namespace sennit::backend::cpu {

void emit_combine(Emitter& emit, const ir::Kernel& kernel, Partials& earlier,
                  const Partials& later) {
  const int lanes = Emitter::lanes_of(earlier[0]);
  ir::combine<Value*>(kernel, earlier, later,
                      [&](const Instr& instr, const std::vector<Value*>& operands) {
                        if (instr.kind == Kind::Const)
                          return emit.splat(emit.constant(instr.imm, instr.type), lanes);
                        return emit_apply(emit, instr, operands);
                      });
}

Partials emit_block_total(Emitter& emit, const ir::Kernel& kernel, std::vector<Partials> vectors) {
  for (std::size_t half = vectors.size() / 2; half > 0; half /= 2) {
    for (std::size_t v = 0; v < half; ++v)
      emit_combine(emit, kernel, vectors[v], vectors[v + half]);
  }
  Partials total = vectors.front();
  for (int half = Emitter::lanes_of(total[0]) / 2; half > 0; half /= 2) {
    Partials upper;
    for (Value*& value : total) {
      upper.push_back(emit.lanes_from(value, half, half));
      value = emit.lanes_from(value, 0, half);
    }
    emit_combine(emit, kernel, total, upper);
  }
  return total;
}

Value* emit_prefix(Emitter& emit, ir::Reduction reduction, Value* given, AllocaInst* carry) {
  const int lanes = Emitter::lanes_of(given);
  Value* identity = emit.splat(emit.constant(ir::identity_of(reduction), reduction.type), lanes);
  const auto combine = [&](Value* a, Value* b) {
    return emit_operation(emit, ir::op_of(reduction), reduction.type, {a, b});
  };
  const auto moved_up = [&](Value* vector, int by) {
    const auto picks = llvm::createSequentialMask(lanes - by, lanes, 0);
    return emit.CreateShuffleVector(identity, vector, picks);
  };
  for (int by = 1; by < lanes; by *= 2) given = combine(moved_up(given, by), given);
  Value* before = emit.read(carry);
  emit.CreateStore(combine(before, emit.lanes_from(given, lanes - 1, 1)), carry);
  return combine(emit.splat(before, lanes), moved_up(given, 1));
}

llvm::Function* emit_join(llvm::Module& module, const ir::Kernel& kernel) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* pointer = llvm::PointerType::getUnqual(context);
  Emitter emit(module, join_symbol, {pointer, pointer, llvm::Type::getInt64Ty(context)});
  llvm::Function* function = emit.function();
  const auto place = [&](int side, std::size_t r) {
    return emit.CreateGEP(emit.getInt64Ty(), function->getArg(side),
                          emit.CreateMul(function->getArg(2), emit.getInt64(r)));
  };
  std::array<Partials, 2> sides;
  for (std::size_t r = 0; r < kernel.reductions.size(); ++r) {
    for (int side = 0; side < 2; ++side)
      sides[side].push_back(emit.load_value(place(side, r), kernel.reductions[r].type));
  }
  emit_combine(emit, kernel, sides[0], sides[1]);
  for (std::size_t r = 0; r < kernel.reductions.size(); ++r) {
    const ir::Reduction reduction = kernel.reductions[r];
    if (reduction.combine == ir::Combine::Custom)
      emit.store_value(sides[0][r], place(0, r), reduction.type);
  }
  emit.CreateRetVoid();
  return function;
}

}  // namespace sennit::backend::cpu
