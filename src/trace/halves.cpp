// The maths library's functions of 16-bit floats, which no backend has.
#include "trace/tracer.hpp"

namespace sennit::trace {

Ref Tracer::call_in_float(Op op, Type half, std::span<const Operand> operands) {
  std::vector<Operand> rounded(operands.begin(), operands.end());
  for (Operand& each : std::span(rounded).first(op == Op::Ldexp ? 1 : rounded.size()))
    each = operand_of(ref_to(value_of(each, half)), half);
  return ref_to(value_of(operand_of(apply(op, Type::F32, rounded), Type::F32), half));
}

/// Neighbours differ by one in their bits.
Ref Tracer::next_half(Type half, Operand from, Operand toward) {
  const auto of = [&](Op op, Type type, std::initializer_list<Operand> operands) {
    return operand_of(apply(op, type, operands), ir::is_comparison(op) ? Type::Bool : type);
  };
  const auto choose = [&](Operand condition, Operand a, Operand b) {
    return of(Op::Select, a.type, {condition, a, b});
  };
  const Operand a = of(Op::Cast, half, {from}), b = of(Op::Cast, half, {toward});
  const Operand zero = operand_of(Bits{0}, half);
  const Operand grows =
      of(Op::Eq, Type::Bool, {of(Op::Lt, half, {a, b}), of(Op::Gt, half, {a, zero})});
  const Operand step = choose(grows, operand_of(1, Type::U16), operand_of(0xffff, Type::U16));
  Operand next =
      of(Op::Bitcast, half, {of(Op::Add, Type::U16, {of(Op::Bitcast, Type::U16, {a}), step})});
  next =
      choose(of(Op::Eq, half, {a, zero}), of(Op::Copysign, half, {operand_of(1, half), b}), next);
  const Operand differ =
      of(Op::Or, Type::Bool, {of(Op::Lt, half, {a, b}), of(Op::Gt, half, {a, b})});
  return choose(differ, next, choose(of(Op::Ne, half, {a, a}), a, b)).ref;
}

}  // namespace sennit::trace
