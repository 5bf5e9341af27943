#include "backend/cpu/codegen/emit_math.hpp"

#include <cmath>

#include "backend/cpu/kernel_abi.hpp"
#include "ir/math_library.hpp"
#include "support/settings.hpp"

namespace sennit::backend::cpu {
namespace {

using ir::Op;
using ir::Type;

Value* call_by_lane(Emitter& emit, Op op, Type type, ArrayRef<Value*> operands) {
  AllocaInst* first = emit.variable(operands.front());
  emit.call(
      math_helper_symbol, emit.getVoidTy(),
      {emit.getInt32(static_cast<int>(op)), emit.getInt32(static_cast<int>(type)),
       emit.getInt32(Emitter::lanes_of(operands.front())), first, emit.variable(operands.back())});
  return emit.read(first);
}

Value* call_sleef(Emitter& emit, const std::string& name, ArrayRef<Value*> operands) {
  llvm::CallInst* call = emit.call(name, operands[0]->getType(), operands);
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);

  return call;
}

Value* emit_library_call(Emitter& emit, Op op, Type type, ArrayRef<Value*> operands) {
  const int lanes = Emitter::lanes_of(operands[0]);
  const int per_call = std::min(lanes, settings().vector_bits / 8 / ir::size_of(type));
  const std::string name = ir::sleef_name(op, type, per_call);
  if (name.empty()) return call_by_lane(emit, op, type, operands);

  llvm::SmallVector<Value*> parts;
  for (int first = 0; first < lanes; first += per_call) {
    std::vector<Value*> pieces;
    for (Value* operand : operands) {
      pieces.push_back(lanes == 1 ? operand : emit.lanes_from(operand, first, per_call));
    }
    parts.push_back(call_sleef(emit, name, pieces));
  }
  Value* result = parts.size() == 1 ? parts[0] : llvm::concatenateVectors(emit, parts);

  const double least = ir::least_trusted_of_sleef(op, type);
  if (!ir::sleef_overflows_early(op) && least == 0) return result;
  Value* size = emit.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, result);
  const auto number = [&](double x) { return llvm::ConstantFP::get(result->getType(), x); };
  Value* doubtful = least == 0 ? emit.CreateFCmpOEQ(size, number(HUGE_VAL))
                               : emit.CreateAnd(emit.CreateFCmpONE(result, number(0)),
                                                emit.CreateFCmpOLT(size, number(least)));
  AllocaInst* checked = emit.variable(result);
  emit.when(emit.any(doubtful),
            [&] { emit.CreateStore(call_by_lane(emit, op, type, operands), checked); });
  return emit.read(checked);
}

/// Doubles, their bits, or a mask, with C++'s operators. Or else a literal, which takes the lanes
/// of the value beside it.
struct Term {
  Term() = default;
  Term(Emitter& by, Value* made) : emit(&by), value(made) {}
  // NOLINTBEGIN(google-explicit-constructor)
  Term(double number) : literal(std::bit_cast<std::uint64_t>(number)) {}
  Term(std::uint64_t bits) : literal(bits) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] Value* as(llvm::Type* type) const {
    if (value) return value;
    return type->isFPOrFPVectorTy() ? llvm::ConstantFP::get(type, std::bit_cast<double>(literal))
                                    : llvm::ConstantInt::get(type, literal);
  }

  Emitter* emit = nullptr;
  Value* value = nullptr;
  std::uint64_t literal = 0;
};

using Binary = llvm::Instruction::BinaryOps;
using Predicate = llvm::CmpInst::Predicate;

template <class Code>
Term combined(const Term& a, const Term& b, Code of_floats, Code of_integers) {
  const Term& typed = a.value ? a : b;
  Emitter& emit = *typed.emit;
  llvm::Type* type = typed.value->getType();
  const Code code = type->isFPOrFPVectorTy() ? of_floats : of_integers;
  if constexpr (std::is_same_v<Code, Predicate>) {
    return {emit, emit.CreateCmp(code, a.as(type), b.as(type))};
  } else {
    return {emit, emit.CreateBinOp(code, a.as(type), b.as(type))};
  }
}

template <class Code>
Term combined(const Term& a, const Term& b, Code code) {
  return combined(a, b, code, code);
}

Term operator+(const Term& a, const Term& b) { return combined(a, b, Binary::FAdd, Binary::Add); }
Term operator-(const Term& a, const Term& b) { return combined(a, b, Binary::FSub, Binary::Sub); }
Term operator*(const Term& a, const Term& b) { return combined(a, b, Binary::FMul); }
Term operator/(const Term& a, const Term& b) { return combined(a, b, Binary::FDiv); }
Term operator&(const Term& a, const Term& b) { return combined(a, b, Binary::And); }
Term operator|(const Term& a, const Term& b) { return combined(a, b, Binary::Or); }
Term operator<<(const Term& a, const Term& b) { return combined(a, b, Binary::Shl); }
Term operator>>(const Term& a, const Term& b) { return combined(a, b, Binary::LShr); }
Term operator<(const Term& a, const Term& b) { return combined(a, b, Predicate::FCMP_OLT); }
Term operator>(const Term& a, const Term& b) { return combined(a, b, Predicate::FCMP_OGT); }
Term operator>=(const Term& a, const Term& b) { return combined(a, b, Predicate::FCMP_OGE); }
Term operator==(const Term& a, const Term& b) {
  return combined(a, b, Predicate::FCMP_OEQ, Predicate::ICMP_EQ);
}
Term operator-(const Term& a) { return {*a.emit, a.emit->CreateFNeg(a.value)}; }

/// As ir::ScalarMath, for the lanes of one operation.
class VectorMath {
 public:
  using Real = Term;

  VectorMath(Emitter& emit, Op op, ArrayRef<Value*> operands)
      : emit_(emit), op_(op), operands_(operands), type_(operands[0]->getType()) {}

  [[nodiscard]] Term fma(const Term& a, const Term& b, const Term& c) const {
    return intrinsic(llvm::Intrinsic::fma, {a.as(type_), b.as(type_), c.as(type_)});
  }
  [[nodiscard]] Term sqrt(const Term& x) const { return intrinsic(llvm::Intrinsic::sqrt, x.value); }
  [[nodiscard]] Term abs(const Term& x) const { return intrinsic(llvm::Intrinsic::fabs, x.value); }
  [[nodiscard]] Term bits(const Term& x) const {
    return {emit_, emit_.CreateBitCast(x.value, type_->getWithNewType(emit_.getInt64Ty()))};
  }
  [[nodiscard]] Term real(const Term& bits) const {
    return {emit_, emit_.CreateBitCast(bits.value, type_)};
  }

  [[nodiscard]] Term select(const Term& mask, const Term& a, const Term& b) const {
    if (const std::optional<bool> holds = known(mask)) return {emit_, (*holds ? a : b).as(type_)};
    return {emit_, emit_.CreateSelect(mask.value, a.as(type_), b.as(type_))};
  }

  [[nodiscard]] Term either(const Term& mask, const auto& a, const auto& b) const {
    if (const std::optional<bool> holds = known(mask)) return *holds ? a() : b();
    AllocaInst* result = emit_.variable(llvm::Constant::getNullValue(type_));
    const auto arm = [&](Value* lanes, const auto& compute) {
      emit_.when(emit_.any(lanes), [&] {
        Value* outside = std::exchange(taken_, taken_ ? emit_.CreateAnd(taken_, lanes) : lanes);
        Value* value = compute().value;
        taken_ = outside;
        emit_.CreateStore(emit_.CreateSelect(lanes, value, emit_.read(result)), result);
      });
    };
    arm(mask.value, a);
    arm(emit_.CreateNot(mask.value), b);
    return {emit_, emit_.read(result)};
  }

  /// Lane by lane, so that no lane's bits depend on its neighbours.
  [[nodiscard]] Term checked(const Term& is_valid, const Term& value) const {
    AllocaInst* result = emit_.variable(value.value);
    Value* doubtful = emit_.CreateNot(is_valid.value);
    emit_.when_rarely(emit_.any(taken_ ? emit_.CreateAnd(taken_, doubtful) : doubtful), [&] {
      Value* careful = emit_library_call(emit_, op_, Type::F64, operands_);
      emit_.CreateStore(emit_.CreateSelect(doubtful, careful, value.value), result);
    });
    return {emit_, emit_.read(result)};
  }

 private:
  static std::optional<bool> known(const Term& mask) {
    const auto* constant = llvm::dyn_cast<llvm::Constant>(mask.value);
    if (!constant || !(constant->isNullValue() || constant->isAllOnesValue())) return std::nullopt;
    return constant->isAllOnesValue();
  }

  [[nodiscard]] Term intrinsic(llvm::Intrinsic::ID id, ArrayRef<Value*> operands) const {
    return {emit_, emit_.CreateIntrinsic(id, {type_}, operands)};
  }

  Emitter& emit_;
  Op op_;
  ArrayRef<Value*> operands_;
  llvm::Type* type_;
  mutable Value* taken_ = nullptr;  // the lanes in the arms that are open; null for all
};

}  // namespace

Value* emit_math(Emitter& emit, Op op, Type type, ArrayRef<Value*> operands) {
  if (!ir::is_elementary(op, type)) return emit_library_call(emit, op, type, operands);
  llvm::Type* given = operands[0]->getType();
  const auto doubles = llvm::map_to_vector(operands, [&](Value* operand) {
    return emit.CreateFPCast(operand, given->getWithNewType(emit.getDoubleTy()));
  });
  const VectorMath math(emit, op, doubles);
  return emit.CreateFPCast(
      ir::elementary(math, op, {emit, doubles.front()}, {emit, doubles.back()}).value, given);
}

}  // namespace sennit::backend::cpu
