#include "backend/cpu/codegen/emit_half.hpp"

namespace sennit::backend::cpu {
namespace {

llvm::Type* like(const Value* value, llvm::Type* element) {
  return value->getType()->getWithNewType(element);
}

/// As in sennit/float16.hpp.
Value* rounded_to_odd(Emitter& emit, Value* value) {
  llvm::Type* words = like(value, emit.getInt32Ty());
  Value* nearest = emit.CreateFPTrunc(value, like(value, emit.getFloatTy()));
  Value* again = emit.CreateFPExt(nearest, value->getType());
  Value* has_grown = emit.CreateFCmpOGT(emit.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, again),
                                        emit.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value));
  Value* truncated =
      emit.CreateAdd(emit.CreateBitCast(nearest, words), emit.CreateSExt(has_grown, words));
  Value* odd = emit.CreateOr(truncated, emit.CreateZExt(emit.CreateFCmpONE(again, value), words));
  return emit.CreateBitCast(odd, nearest->getType());
}

}  // namespace

Value* emit_widening(Emitter& emit, Value* bits, ir::Type half) {
  llvm::Type* floats = like(bits, emit.getFloatTy());
  if (half == ir::Type::BF16)
    return emit.CreateBitCast(
        emit.CreateShl(emit.CreateZExt(bits, like(bits, emit.getInt32Ty())), 16), floats);
  Value* value = emit.CreateFPExt(emit.CreateBitCast(bits, like(bits, emit.getHalfTy())), floats);
  return emit.CreateArithmeticFence(value, floats);
}

Value* emit_narrowing(Emitter& emit, Value* value, ir::Type half) {
  if (value->getType()->getScalarType()->isDoubleTy()) value = rounded_to_odd(emit, value);
  llvm::Type* halves = like(value, emit.getInt16Ty());
  if (half == ir::Type::F16) {
    Value* fenced = emit.CreateArithmeticFence(value, value->getType());
    return emit.CreateBitCast(emit.CreateFPTrunc(fenced, like(value, emit.getHalfTy())), halves);
  }
  llvm::Type* words = like(value, emit.getInt32Ty());
  Value* bits = emit.CreateBitCast(value, words);
  Value* bias = emit.CreateAdd(emit.CreateAnd(emit.CreateLShr(bits, 16), 1),
                               llvm::ConstantInt::get(words, 0x7fff));
  Value* raised = emit.CreateSelect(emit.CreateFCmpUNO(value, value), emit.CreateOr(bits, 0x400000),
                                    emit.CreateAdd(bits, bias));
  return emit.CreateTrunc(emit.CreateLShr(raised, 16), halves);
}

}  // namespace sennit::backend::cpu
