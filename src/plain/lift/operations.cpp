#include "plain/lift/operations.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <limits>

#include "ir/evaluate.hpp"
#include "plain/lift/untranslatable.hpp"
#include "plain/markers.hpp"

namespace sennit::plain {
namespace {

using llvm::CmpInst;
using llvm::Instruction;

class OperationWriter {
 public:
  OperationWriter(ir::Builder& out, const Instruction& instr, std::vector<Id> operands)
      : out_(out), instr_(instr), type_(type_of(instr.getType())), in_(std::move(operands)) {}

  Id run() {
    if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instr_)) return of_call(*call);
    if (const auto* test = llvm::dyn_cast<llvm::ICmpInst>(&instr_)) return of_integer_test(*test);
    if (const auto* test = llvm::dyn_cast<llvm::FCmpInst>(&instr_))
      return of_float_test(test->getPredicate());
    return instr_.isCast() ? of_cast() : of_arithmetic();
  }

 private:
  Id apply(Op op) {
    Instr instr = ir::make_apply(op, type_, type_, {});
    std::copy_n(in_.begin(), ir::arity(op), instr.args.begin());
    return out_.add(instr);
  }
  Id as_unsigned(Id value) { return out_.cast(unsigned_type(out_[value].type), value); }
  Id apply_unsigned(Op op) {
    const Id result = out_.apply(op, {as_unsigned(in_[0]), as_unsigned(in_[1])});
    return out_.cast(type_, result);
  }
  Id number(Type type, double value) {
    return out_.constant(type, ir::convert(ir::to_bits(value), Type::F64, type));
  }

  Id of_arithmetic() {
    switch (instr_.getOpcode()) {
      case Instruction::Add: return apply(type_ == Type::Bool ? Op::Xor : Op::Add);
      case Instruction::Sub: return apply(type_ == Type::Bool ? Op::Xor : Op::Sub);
      case Instruction::FAdd: return apply(Op::Add);
      case Instruction::FSub: return apply(Op::Sub);
      case Instruction::Mul:
      case Instruction::FMul: return apply(Op::Mul);
      case Instruction::SDiv:
      case Instruction::FDiv: return apply(Op::Div);
      case Instruction::SRem: return apply(Op::Mod);
      case Instruction::FRem: return apply(Op::Fmod);
      case Instruction::UDiv: return apply_unsigned(Op::Div);
      case Instruction::URem: return apply_unsigned(Op::Mod);
      case Instruction::LShr: return apply_unsigned(Op::Shr);
      case Instruction::AShr: return apply(Op::Shr);
      case Instruction::Shl: return apply(Op::Shl);
      case Instruction::And: return apply(Op::And);
      case Instruction::Or: return apply(Op::Or);
      case Instruction::Xor: return apply(Op::Xor);
      case Instruction::FNeg: return apply(Op::Neg);
      case Instruction::Select: return apply(Op::Select);
      case Instruction::Freeze: return in_[0];
      default: refuse(fmt::format("it has LLVM's instruction {}", instr_.getOpcodeName()));
    }
  }

  Id of_cast() {
    const Id value = in_[0];
    const Type from = out_[value].type;
    switch (instr_.getOpcode()) {
      case Instruction::BitCast: return emit_bitcast(out_, value, type_);
      case Instruction::IntToPtr:
      case Instruction::ZExt:
      case Instruction::UIToFP: return out_.cast(type_, as_unsigned(value));
      case Instruction::FPToUI: return out_.cast(type_, out_.cast(unsigned_type(type_), value));
      default: break;
    }
    if (type_ == Type::Bool) {
      const Id low = out_.apply(Op::And, {value, out_.constant(from, 1)});
      return out_.apply(Op::Ne, {low, out_.constant(from, 0)});
    }
    const Id result = out_.cast(type_, value);
    return from == Type::Bool ? out_.apply(Op::Sub, {out_.constant(type_, 0), result}) : result;
  }

  Id of_integer_test(const llvm::ICmpInst& test) {
    if (test.isSigned() && out_[in_[0]].type == Type::Bool) refuse("it orders signed bits");
    const auto operand = [&](int k) { return test.isUnsigned() ? as_unsigned(in_[k]) : in_[k]; };
    return out_.apply(comparison_of(test.getPredicate()), {operand(0), operand(1)});
  }

  Id of_float_test(CmpInst::Predicate predicate) {
    const auto test = [&](Op op, int a, int b) { return out_.apply(op, {in_[a], in_[b]}); };
    switch (predicate) {
      case CmpInst::FCMP_OEQ: return test(Op::Eq, 0, 1);
      case CmpInst::FCMP_UNE: return test(Op::Ne, 0, 1);
      case CmpInst::FCMP_OLT: return test(Op::Lt, 0, 1);
      case CmpInst::FCMP_OLE: return test(Op::Le, 0, 1);
      case CmpInst::FCMP_OGT: return test(Op::Gt, 0, 1);
      case CmpInst::FCMP_OGE: return test(Op::Ge, 0, 1);
      case CmpInst::FCMP_ONE: return out_.apply(Op::Or, {test(Op::Lt, 0, 1), test(Op::Gt, 0, 1)});
      case CmpInst::FCMP_ORD: return out_.apply(Op::And, {test(Op::Eq, 0, 0), test(Op::Eq, 1, 1)});
      case CmpInst::FCMP_FALSE: return out_.constant(Type::Bool, 0);
      default: return out_.apply(Op::Not, {of_float_test(CmpInst::getInversePredicate(predicate))});
    }
  }

  /// isnan, isinf and isfinite.
  Id of_class_test(Bits classes) {
    const Id infinity = number(out_[in_[0]].type, std::numeric_limits<double>::infinity());
    const Id size = out_.apply(Op::Abs, {in_[0]});
    if (classes == llvm::fcNan) return out_.apply(Op::Ne, {in_[0], in_[0]});
    if (classes == llvm::fcInf) return out_.apply(Op::Eq, {size, infinity});
    if (classes == llvm::fcFinite) return out_.apply(Op::Lt, {size, infinity});
    refuse("it classifies a float");
  }

  Id rotated(bool left) {
    const Type type = unsigned_type(type_);
    const Bits width = Bits{8} * ir::size_of(type);
    const Id last = out_.constant(type, width - 1);
    const Id count = out_.apply(Op::And, {as_unsigned(in_[2]), last});
    const Id rest = out_.apply(Op::Sub, {last, count});
    const Id one = out_.constant(type, 1);
    const Id high = left ? as_unsigned(in_[0]) : out_.apply(Op::Shl, {as_unsigned(in_[0]), one});
    const Id low = left ? out_.apply(Op::Shr, {as_unsigned(in_[1]), one}) : as_unsigned(in_[1]);
    return out_.cast(type_, out_.apply(Op::Or, {out_.apply(Op::Shl, {high, left ? count : rest}),
                                                out_.apply(Op::Shr, {low, left ? rest : count})}));
  }

  /// As Clang's own code for this CPU would.
  Id multiply_add() {
    const llvm::StringRef features =
        instr_.getFunction()->getFnAttribute("target-features").getValueAsString();
    if (features.contains("+fma") || features.contains("+neon")) return apply(Op::Fma);
    return out_.apply(Op::Add, {apply(Op::Mul), in_[2]});
  }

  Id ignoring_nan(Op op) {
    return out_.apply(Op::Select, {out_.apply(Op::Ne, {in_[0], in_[0]}), in_[1], apply(op)});
  }

  Id of_call(const llvm::CallInst& call) {
    llvm::StringRef name = call.getCalledFunction()->getName();
    const bool is_intrinsic = name.consume_front("llvm.");
    if (name.starts_with("is.fpclass")) return of_class_test(out_[in_[1]].imm);
    name = name.split('.').first;
    if (!is_intrinsic && type_ == Type::F32 && !name.consume_back("f")) name = "";
    if (is_intrinsic) {
      if (name == "fmuladd") return multiply_add();
      if (name == "abs") return apply(Op::Abs);
      if (name == "smin" || name == "smax") return apply(name == "smin" ? Op::Min : Op::Max);
      if (name == "umin" || name == "umax")
        return apply_unsigned(name == "umin" ? Op::Min : Op::Max);
      if (name == "fshl" || name == "fshr") return rotated(name == "fshl");
    }
    if (name == "lround" || name == "llround")
      return out_.cast(type_, out_.apply(Op::Round, {in_[0]}));
    if (name == "lrint" || name == "llrint")
      return out_.cast(type_, out_.apply(Op::Rint, {in_[0]}));
    if (name == "ldexp" && in_.size() == 2) in_[1] = out_.cast(type_, in_[1]);
    const auto has_its_type = [&](Id operand) { return out_[operand].type == type_; };
    if (ir::is_float(type_) && std::ranges::all_of(in_, has_its_type)) {
      if (name == "fabs") return apply(Op::Abs);
      if (name == "nearbyint") return apply(Op::Rint);
      if (name == "minnum" || name == "fmin") return ignoring_nan(Op::Min);
      if (name == "maxnum" || name == "fmax") return ignoring_nan(Op::Max);
      if (const auto* power = llvm::dyn_cast<llvm::ConstantFP>(call.getArgOperand(in_.size() - 1));
          name == "pow" && power && power->isExactlyValue(2))
        return out_.apply(Op::Mul, {in_[0], in_[0]});
      for (const ir::OpTraits& traits : ir::op_traits) {
        if (traits.domain == ir::Domain::Floats && llvm::StringRef(traits.name) == name &&
            traits.arity == std::ssize(in_))
          return apply(traits.op);
      }
    }
    refuse("it calls " + llvm::demangle(call.getCalledFunction()->getName()));
  }

  ir::Builder& out_;
  const Instruction& instr_;
  Type type_;
  std::vector<Id> in_;
};

}  // namespace

Op comparison_of(CmpInst::Predicate predicate) {
  if (CmpInst::isEquality(predicate)) return predicate == CmpInst::ICMP_EQ ? Op::Eq : Op::Ne;
  if (llvm::ICmpInst::isLT(predicate)) return Op::Lt;
  if (llvm::ICmpInst::isLE(predicate)) return Op::Le;
  return llvm::ICmpInst::isGT(predicate) ? Op::Gt : Op::Ge;
}

Type type_of(const llvm::Type* type) {
  if (type->isDoubleTy()) return Type::F64;
  if (type->isFloatTy()) return Type::F32;
  if (type->isPointerTy() || type->isIntegerTy(64)) return Type::I64;
  if (type->isIntegerTy(32)) return Type::I32;
  if (type->isIntegerTy(16)) return Type::I16;
  if (type->isIntegerTy(8)) return Type::I8;
  if (type->isIntegerTy(1)) return Type::Bool;
  std::string name;
  llvm::raw_string_ostream(name) << *type;
  refuse("it has a value of LLVM's type " + name);
}

Type unsigned_type(Type type) {
  if (type == Type::Bool) return type;
  constexpr std::array by_size{Type::U8, Type::U16, Type::U32, Type::U64};
  return by_size[std::countr_zero(static_cast<unsigned>(ir::size_of(type)))];
}

Id emit_bitcast(ir::Builder& out, Id value, Type to) {
  const Type from = out[value].type;
  if (from == to) return value;
  const Type bits = unsigned_type(to);
  if (ir::is_float(from))
    return out.cast(to, out.add(ir::make_apply(Op::Bitcast, bits, from, {value})));
  return out.add(ir::make_apply(Op::Bitcast, to, bits, {out.cast(bits, value)}));
}

Id emit_constant(ir::Builder& out, const llvm::Constant& constant) {
  const Type type = type_of(constant.getType());
  if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(&constant))
    return out.constant(type,
                        type == Type::Bool ? integer->getZExtValue() : integer->getSExtValue());
  if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(&constant))
    return out.constant(type, real->getValueAPF().bitcastToAPInt().getZExtValue());
  if (constant.isNullValue() || llvm::isa<llvm::UndefValue>(constant)) return out.constant(type, 0);
  refuse("it takes the address of a function");
}

bool is_element(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  return call && call->getCalledOperand()->getName() == markers::element;
}

bool is_operation(const Instruction& instr) {
  if (is_element(&instr)) return false;
  if (llvm::isa<llvm::CallInst>(instr)) return !instr.getType()->isVoidTy();
  return instr.isBinaryOp() || instr.isUnaryOp() || instr.isCast() ||
         llvm::isa<CmpInst, llvm::SelectInst, llvm::FreezeInst>(instr);
}

Id emit_operation(ir::Builder& out, const Instruction& instr,
                  detail::FunctionRef<Id(llvm::Value*)> id_of) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instr);
  std::vector<Id> operands;
  for (llvm::Value* operand : call ? call->args() : instr.operands())
    operands.push_back(id_of(operand));
  return OperationWriter(out, instr, std::move(operands)).run();
}

}  // namespace sennit::plain
