#include "plain/lift/values.hpp"

#include <llvm/IR/Constants.h>

#include "plain/lift/untranslatable.hpp"

namespace sennit::plain {

using llvm::ConstantRange;
using llvm::dyn_cast;
using llvm::Instruction;

namespace {

/// Both ends are included.
ConstantRange range_between(std::int64_t least, std::int64_t greatest, unsigned bits) {
  return ConstantRange::getNonEmpty(
      llvm::APInt(bits, std::max(least, llvm::minIntN(bits)), true),
      llvm::APInt(bits, std::min(greatest, llvm::maxIntN(bits)), true) + 1);
}

}  // namespace

Id Values::number(NumberSource source) {
  const auto place = std::ranges::find(numbers_, source) - numbers_.begin();
  if (place == std::ssize(numbers_)) numbers_.push_back(source);
  return out_.add(ir::make(Kind::Number, source.type, {}, place));
}

Id Values::of(llvm::Value* value) {
  if (const auto* constant = dyn_cast<llvm::ConstantData>(value))
    return emit_constant(out_, *constant);
  if (uniforms_.contains(value))
    return number({.slot = uniforms_.slot_of(value), .type = type_of(value->getType())});
  const auto found = ids_.find(value);
  if (found == ids_.end()) refuse("it stores a pointer, or computes with one");
  return found->second;
}

Id Values::wide(llvm::Value* value) {
  if (const auto found = wide_.find(value); found != wide_.end()) return found->second;
  if (value->getType()->isIntegerTy(1))
    return out_.apply(Op::Neg, {out_.cast(Type::I64, of(value))});
  if (const auto* constant = dyn_cast<llvm::ConstantInt>(value))
    return out_.integer(constant->getSExtValue());
  if (uniforms_.contains(value)) return number({.slot = uniforms_.slot_of(value)});
  return out_.cast(Type::I64, of(value));
}

void Values::define_index(const llvm::Value* value, int dimension) {
  ids_[value] = wide_[value] = dimension;
  dimensions_[value] = dimension;
}

void Values::define_counter(const llvm::Value* value, Id counter, const ConstantRange& range,
                            bool is_exact) {
  ids_[value] = out_.cast(type_of(value->getType()), counter);
  if (is_exact) wide_[value] = counter;
  ranges_.insert_or_assign(value, range);
}

ConstantRange Values::range_of(llvm::Value* value) {
  if (const auto found = ranges_.find(value); found != ranges_.end()) return found->second;
  const ConstantRange range = find_range(value);
  ranges_.try_emplace(value, range);
  return range;
}

ConstantRange Values::find_range(llvm::Value* value) {
  const unsigned bits = value->getType()->getIntegerBitWidth();
  if (const auto* constant = dyn_cast<llvm::ConstantInt>(value)) return {constant->getValue()};
  if (bits == 1) return ConstantRange::getFull(bits);
  if (uniforms_.contains(value)) {
    const auto [least, greatest] = uniforms_.require_class(uniforms_.slot_of(value));
    return range_between(least, greatest, bits);
  }
  if (const auto found = dimensions_.find(value); found != dimensions_.end()) {
    const int dimension = found->second;
    return range_between(
        uniforms_.require_class(uniforms_.slot_of_bound(dimension, false)).first,
        uniforms_.require_class(uniforms_.slot_of_bound(dimension, true)).second - 1, bits);
  }
  if (const auto* cast = dyn_cast<llvm::CastInst>(value); cast && cast->isIntegerCast())
    return range_of(cast->getOperand(0)).castOp(cast->getOpcode(), bits);
  if (!follows_index(value)) return ConstantRange::getFull(bits);
  if (auto* choice = dyn_cast<llvm::SelectInst>(value)) {
    return range_of(choice->getTrueValue())
        .unionWith(range_of(choice->getFalseValue()), ConstantRange::Signed);
  }
  const auto* operation = dyn_cast<llvm::BinaryOperator>(value);
  if (!operation) return ConstantRange::getFull(bits);
  const ConstantRange left = range_of(operation->getOperand(0));
  const ConstantRange right = range_of(operation->getOperand(1));
  if (const auto* wraps = dyn_cast<llvm::OverflowingBinaryOperator>(operation))
    return left.overflowingBinaryOp(operation->getOpcode(), right, wraps->getNoWrapKind());
  return left.binaryOp(operation->getOpcode(), right);
}

bool Values::cannot_wrap(llvm::BinaryOperator& operation) {
  const unsigned bits = operation.getType()->getIntegerBitWidth();
  if (bits == 64 || operation.hasNoSignedWrap()) return true;
  const ConstantRange exact =
      range_of(operation.getOperand(0))
          .signExtend(128)
          .binaryOp(operation.getOpcode(), range_of(operation.getOperand(1)).signExtend(128));
  return exact.getMinSignedBits() <= bits;
}

Id Values::wide_arithmetic(llvm::BinaryOperator& operation) {
  llvm::Value* const a = operation.getOperand(0);
  llvm::Value* const b = operation.getOperand(1);
  const auto apply = [&](Op op, bool is_exact) {
    return is_exact ? out_.apply(op, {wide(a), wide(b)}) : ir::none;
  };
  // Dividing by data is slower in 64 bits, and tells nothing about the index.
  const bool is_fixed = follows_index(a) && uniforms_.contains(b);
  switch (operation.getOpcode()) {
    case Instruction::Add: return apply(Op::Add, cannot_wrap(operation));
    case Instruction::Sub: return apply(Op::Sub, cannot_wrap(operation));
    case Instruction::Mul: return apply(Op::Mul, cannot_wrap(operation));
    case Instruction::Shl: return apply(Op::Shl, is_fixed && cannot_wrap(operation));
    case Instruction::SDiv: return apply(Op::Div, is_fixed);
    case Instruction::SRem: return apply(Op::Mod, is_fixed);
    case Instruction::AShr: return apply(Op::Shr, is_fixed);
    case Instruction::And: return apply(Op::And, is_fixed);
    case Instruction::UDiv:
      return apply(Op::Div, is_fixed && is_not_negative(a) && is_not_negative(b));
    case Instruction::URem:
      return apply(Op::Mod, is_fixed && is_not_negative(a) && is_not_negative(b));
    case Instruction::LShr: return apply(Op::Shr, is_fixed && is_not_negative(a));
    default: return ir::none;
  }
}

Id Values::wide_form(Instruction& operation) {
  if (auto* arithmetic = dyn_cast<llvm::BinaryOperator>(&operation))
    return wide_arithmetic(*arithmetic);
  llvm::Value* const first = operation.getOperand(0);
  switch (operation.getOpcode()) {
    case Instruction::Freeze:
    case Instruction::SExt: return wide(first);
    case Instruction::ZExt: return is_not_negative(first) ? wide(first) : ir::none;
    case Instruction::Trunc:
      return range_of(first).getMinSignedBits() <= operation.getType()->getIntegerBitWidth()
                 ? wide(first)
                 : ir::none;
    case Instruction::Select:
      return out_.apply(Op::Select,
                        {of(first), wide(operation.getOperand(1)), wide(operation.getOperand(2))});
    default: return ir::none;
  }
}

Id Values::wide_test(llvm::ICmpInst& test) {
  llvm::Value* const a = test.getOperand(0);
  llvm::Value* const b = test.getOperand(1);
  if (test.isUnsigned() && !(is_not_negative(a) && is_not_negative(b))) return ir::none;
  return out_.apply(comparison_of(test.getPredicate()), {wide(a), wide(b)});
}

void Values::translate(Instruction& operation) {
  Id id = ir::none;
  const auto is_from_index = [&](const llvm::Value* operand) { return follows_index(operand); };
  if (llvm::any_of(operation.operands(), is_from_index)) {
    if (auto* test = dyn_cast<llvm::ICmpInst>(&operation)) {
      id = wide_test(*test);
    } else if (ir::is_integer(type_of(operation.getType()))) {
      const Id exact = wide_form(operation);
      if (exact != ir::none) wide_[&operation] = exact;
      if (operation.getType()->isIntegerTy(64)) id = exact;
    }
  }
  if (id == ir::none)
    id = emit_operation(out_, operation, [&](llvm::Value* each) { return of(each); });
  ids_[&operation] = id;
}

}  // namespace sennit::plain
