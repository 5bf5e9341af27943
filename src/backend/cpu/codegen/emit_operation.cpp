#include "backend/cpu/codegen/emit_operation.hpp"

#include <cmath>

#include "backend/cpu/codegen/emit_half.hpp"
#include "backend/cpu/codegen/emit_math.hpp"

namespace sennit::backend::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;

Value* emit_comparison(Emitter& emit, Op op, Type type, Value* a, Value* b) {
  using P = llvm::CmpInst::Predicate;
  const auto pick = [&](P floating, P with_sign, P without) {
    if (ir::is_float(type)) return emit.CreateFCmp(floating, a, b);
    return emit.CreateICmp(ir::is_signed(type) ? with_sign : without, a, b);
  };
  switch (op) {
    case Op::Eq: return pick(P::FCMP_OEQ, P::ICMP_EQ, P::ICMP_EQ);
    case Op::Ne: return pick(P::FCMP_UNE, P::ICMP_NE, P::ICMP_NE);
    case Op::Lt: return pick(P::FCMP_OLT, P::ICMP_SLT, P::ICMP_ULT);
    case Op::Le: return pick(P::FCMP_OLE, P::ICMP_SLE, P::ICMP_ULE);
    case Op::Gt: return pick(P::FCMP_OGT, P::ICMP_SGT, P::ICMP_UGT);
    default: return pick(P::FCMP_OGE, P::ICMP_SGE, P::ICMP_UGE);
  }
}

/// Of signed vectors whose values fit 32 bits. A double is too fine to round across an integer.
Value* quotient_by_doubles(Emitter& emit, Value* a, Value* b) {
  llvm::Type* narrow = a->getType()->getWithNewBitWidth(32);
  const auto real = [&](Value* x) {
    return emit.CreateSIToFP(emit.CreateSExtOrTrunc(x, narrow),
                             narrow->getWithNewType(emit.getDoubleTy()));
  };
  return emit.CreateSExtOrTrunc(emit.CreateFPToSI(emit.CreateFDiv(real(a), real(b)), narrow),
                                a->getType());
}

/// Signed, and by neither 0 nor -1. Unless it knows the divisor, LLVM would go lane by lane.
Value* quotient_of_vectors(Emitter& emit, Type type, Value* a, Value* b) {
  if (type != Type::I64) return quotient_by_doubles(emit, a, b);
  Value* is_large = emit.CreateIsNotNull(emit.CreateLShr(emit.CreateOr(a, b), 31));
  Value* stand_in = emit.CreateSelect(is_large, llvm::ConstantInt::get(b->getType(), 1), b);
  AllocaInst* quotient = emit.variable(quotient_by_doubles(emit, a, stand_in));
  emit.when(emit.any(is_large), [&] { emit.CreateStore(emit.CreateSDiv(a, b), quotient); });
  return emit.read(quotient);
}

/// The hardware traps on a divisor of 0, and on the least integer over -1; both get 1 instead.
Value* emit_division(Emitter& emit, Op op, Type type, Value* a, Value* b) {
  Value* zero = llvm::Constant::getNullValue(b->getType());
  Value* one = llvm::ConstantInt::get(b->getType(), 1);
  Value* by_zero = emit.CreateICmpEQ(b, zero);
  if (!ir::is_signed(type)) {
    Value* safe = emit.CreateSelect(by_zero, one, b);
    if (op == Op::Mod) return emit.CreateURem(a, safe);
    return emit.CreateSelect(by_zero, zero, emit.CreateUDiv(a, safe));
  }
  Value* special =
      emit.CreateOr(by_zero, emit.CreateICmpEQ(b, llvm::Constant::getAllOnesValue(b->getType())));
  Value* safe = emit.CreateSelect(special, one, b);
  const bool is_plain = Emitter::lanes_of(a) == 1 || llvm::isa<llvm::Constant>(safe);
  if (op == Op::Mod && is_plain) return emit.CreateSRem(a, safe);
  Value* quotient = is_plain ? emit.CreateSDiv(a, safe) : quotient_of_vectors(emit, type, a, safe);
  if (op == Op::Mod) return emit.CreateSub(a, emit.CreateMul(quotient, safe));
  return emit.CreateSelect(special, emit.CreateAnd(emit.CreateNeg(a), b), quotient);
}

/// Stein's algorithm, on magnitudes. It needs no division, and so suits vectors.
Value* emit_gcd(Emitter& emit, Value* a, Value* b) {
  const auto trailing_zeros = [&](Value* x) {
    return emit.CreateAnd(emit.CreateBinaryIntrinsic(intrinsic::cttz, x, emit.getFalse()),
                          x->getType()->getScalarSizeInBits() - 1);
  };
  const auto odd_part = [&](Value* x) { return emit.CreateLShr(x, trailing_zeros(x)); };
  AllocaInst* divisor = emit.variable(odd_part(emit.umax(a, b)));
  AllocaInst* rest = emit.variable(emit.umin(a, b));
  BasicBlock *again = emit.block(), *done = emit.block();
  emit.flow_into(again);
  Value* goes_on = emit.CreateIsNotNull(emit.read(rest));
  emit.jump_if(emit.CreateNot(emit.any(goes_on)), done);
  Value* x = emit.read(divisor);
  Value* y = emit.CreateSelect(goes_on, odd_part(emit.read(rest)), x);
  Value* least = emit.umin(x, y);
  emit.CreateStore(least, divisor);
  emit.CreateStore(emit.CreateSub(emit.umax(x, y), least), rest);
  emit.CreateBr(again);
  emit.SetInsertPoint(done);
  return emit.CreateShl(emit.read(divisor), trailing_zeros(emit.CreateOr(a, b)));
}

Value* emit_integer(Emitter& emit, Op op, Type type, Value* a, Value* b) {
  const auto shift = [&] { return emit.CreateAnd(b, 8 * ir::size_of(type) - 1); };
  switch (op) {
    case Op::Neg: return emit.CreateNeg(a);
    case Op::Not: return emit.CreateNot(a);
    case Op::Abs:
      return ir::is_signed(type) ? emit.CreateBinaryIntrinsic(intrinsic::abs, a, emit.getFalse())
                                 : a;
    case Op::Add: return emit.CreateAdd(a, b);
    case Op::Sub: return emit.CreateSub(a, b);
    case Op::Mul: return emit.CreateMul(a, b);
    case Op::Gcd:
      return emit_gcd(emit, emit_integer(emit, Op::Abs, type, a, a),
                      emit_integer(emit, Op::Abs, type, b, b));
    case Op::And: return emit.CreateAnd(a, b);
    case Op::Or: return emit.CreateOr(a, b);
    case Op::Xor: return emit.CreateXor(a, b);
    case Op::Shl: return emit.CreateShl(a, shift());
    case Op::Shr:
      return ir::is_signed(type) ? emit.CreateAShr(a, shift()) : emit.CreateLShr(a, shift());
    default: return emit_division(emit, op, type, a, b);
  }
}

Value* emit_float(Emitter& emit, Op op, Type type, ArrayRef<Value*> operands) {
  const auto call = [&](intrinsic::ID id) {
    return emit.CreateIntrinsic(id, {operands[0]->getType()}, operands);
  };
  switch (op) {
    case Op::Neg: return emit.CreateFNeg(operands[0]);
    case Op::Add: return emit.CreateFAdd(operands[0], operands[1]);
    case Op::Sub: return emit.CreateFSub(operands[0], operands[1]);
    case Op::Mul: return emit.CreateFMul(operands[0], operands[1]);
    case Op::Div: return emit.CreateFDiv(operands[0], operands[1]);
    case Op::Abs: return call(intrinsic::fabs);
    case Op::Fma: return call(intrinsic::fma);
    case Op::Sqrt: return call(intrinsic::sqrt);
    case Op::Floor: return call(intrinsic::floor);
    case Op::Ceil: return call(intrinsic::ceil);
    case Op::Trunc: return call(intrinsic::trunc);
    case Op::Round: return call(intrinsic::round);
    case Op::Rint: return call(intrinsic::rint);
    case Op::Copysign: return call(intrinsic::copysign);
    default: return emit_math(emit, op, type, operands);
  }
}

/// LLVM's own saturating conversion goes lane by lane on x86.
Value* emit_saturating(Emitter& emit, Value* value, Type to, llvm::Type* target) {
  const unsigned bits = target->getScalarSizeInBits();
  const bool with_sign = ir::is_signed(to);
  const double top = std::ldexp(1.0, static_cast<int>(with_sign ? bits - 1 : bits));
  const auto number = [&](double x) { return llvm::ConstantFP::get(value->getType(), x); };
  Value* bottom = number(with_sign ? -top : 0);
  Value* raised = emit.CreateSelect(emit.CreateFCmpOGT(value, bottom), value, bottom);
  Value* result = with_sign ? emit.CreateFPToSI(raised, target) : emit.CreateFPToUI(raised, target);
  Value* greatest = llvm::ConstantInt::get(
      target, with_sign ? llvm::APInt::getSignedMaxValue(bits) : llvm::APInt::getMaxValue(bits));
  result = emit.CreateSelect(emit.CreateFCmpOGE(value, number(top)), greatest, result);
  return emit.CreateSelect(emit.CreateFCmpUNO(value, value), llvm::Constant::getNullValue(target),
                           result);
}

/// As ir::convert.
Value* emit_conversion(Emitter& emit, Value* value, Type from, Type to) {
  if (from == to) return value;
  if (ir::is_half(from))
    return emit_conversion(emit, emit_widening(emit, value, from), Type::F32, to);
  if (ir::is_half(to))
    return emit_narrowing(emit, emit_conversion(emit, value, from, ir::way_to_half(from)), to);
  llvm::Type* target = value->getType()->getWithNewType(emit.type_of(to));
  if (to == Type::Bool) {
    return emit_comparison(emit, Op::Ne, from, value,
                           llvm::Constant::getNullValue(value->getType()));
  }
  if (ir::is_float(from)) {
    return ir::is_float(to) ? emit.CreateFPCast(value, target)
                            : emit_saturating(emit, value, to, target);
  }
  if (!ir::is_float(to)) return emit.CreateIntCast(value, target, ir::is_signed(from));
  return ir::is_signed(from) ? emit.CreateSIToFP(value, target) : emit.CreateUIToFP(value, target);
}

}  // namespace

Value* emit_operation(Emitter& emit, Op op, Type type, ArrayRef<Value*> operands) {
  Value* a = operands.front();
  Value* b = operands.back();
  if (op == Op::Select) return emit.CreateSelect(a, operands[1], b);
  if (op == Op::Min) return emit.CreateSelect(emit_operation(emit, Op::Lt, type, {b, a}), b, a);
  if (op == Op::Max) return emit.CreateSelect(emit_operation(emit, Op::Lt, type, {a, b}), b, a);
  if (ir::is_half(type)) {
    std::vector<Value*> floats;
    for (Value* operand : operands) floats.push_back(emit_widening(emit, operand, type));
    Value* result = emit_operation(emit, op, Type::F32, floats);
    return ir::is_comparison(op) ? result : emit_narrowing(emit, result, type);
  }
  if (ir::is_comparison(op)) return emit_comparison(emit, op, type, a, b);
  return ir::is_float(type) ? emit_float(emit, op, type, operands)
                            : emit_integer(emit, op, type, a, b);
}

Value* emit_apply(Emitter& emit, const Instr& instr, ArrayRef<Value*> operands) {
  if (instr.op == Op::Cast) return emit_conversion(emit, operands[0], instr.operand, instr.type);
  if (instr.op == Op::Bitcast)
    return emit.CreateBitCast(operands[0],
                              operands[0]->getType()->getWithNewType(emit.type_of(instr.type)));
  return emit_operation(emit, instr.op, instr.operand, operands);
}

}  // namespace sennit::backend::cpu
