#include "backend/cuda/codegen/kernel_text.hpp"

#include <cmath>

#include "ir/reduction.hpp"
#include "support/error.hpp"

namespace sennit::backend::cuda {
namespace {

/// C's integer arithmetic may overflow or trap, so that goes through functions.
const char* infix_of(Op op, Type type) {
  const bool means_the_same = ir::is_comparison(op) || ir::is_bitwise(op) || ir::is_float(type);
  return means_the_same ? ir::traits_of(op).symbol : nullptr;
}

std::string function_of(Op op, Type type) {
  const char* suffix = type == Type::F32 ? "f" : "";
  switch (op) {
    case Op::Neg: return ir::is_float(type) ? "-" : "negated";
    case Op::Not: return type == Type::Bool ? "!" : "~";
    case Op::Abs: return ir::is_float(type) ? fmt::format("fabs{}", suffix) : "magnitude";
    case Op::Add: return "plus";
    case Op::Sub: return "minus";
    case Op::Mul: return "times";
    case Op::Div: return "quotient";
    case Op::Mod: return "modulo";
    case Op::Shl: return "shifted_left";
    case Op::Shr: return "shifted_right";
    case Op::Min: return "least";
    case Op::Max: return "greatest";
    default: return fmt::format("{}{}", ir::name_of(op), suffix);
  }
}

/// The type that the GPU's own atomic takes, if it has one.
std::optional<Type> native_type(const Instr& atomic) {
  const bool compares = atomic.atomic == AtomicOp::Min || atomic.atomic == AtomicOp::Max;
  if (ir::size_of(atomic.type) < 4 || (compares && ir::is_float(atomic.type))) return {};
  if (compares || (atomic.atomic == AtomicOp::Add && ir::is_float(atomic.type))) return atomic.type;
  return ir::size_of(atomic.type) == 4 ? Type::U32 : Type::U64;
}

/// Works in F32, and rounds the result.
std::string expression_of_halves(Instr instr, std::span<const std::string> operands) {
  // The GPU's conversions lose a NaN's sign, so operations on the sign work on the bits.
  if (instr.op == Op::Neg) return fmt::format("u16({} ^ 0x8000)", operands[0]);
  if (instr.op == Op::Abs) return fmt::format("with_sign({}, 0)", operands[0]);
  if (instr.op == Op::Copysign) return fmt::format("with_sign({}, {})", operands[0], operands[1]);
  const Type result = instr.type;
  const bool keeps_sign = instr.op == Op::Cast && ir::is_float(instr.operand);
  std::vector<std::string> wide(operands.begin(), operands.end());
  if (ir::is_half(instr.operand)) {
    for (std::string& each : wide)
      each = keeps_sign && instr.operand == Type::F16
                 ? fmt::format("from_f16_with_sign({})", each)
                 : fmt::format("from_{}({})", ir::name_of(instr.operand), each);
    instr.operand = Type::F32;
  }
  if (!ir::is_half(result)) return expression(instr, wide);
  instr.type = ir::way_to_half(instr.operand);
  const std::string value = expression(instr, wide);
  const std::string rounded = fmt::format("to_{}({})", ir::name_of(result), value);
  return keeps_sign ? fmt::format("with_sign({}, high_half({}))", rounded, value) : rounded;
}

}  // namespace

std::string literal(Type type, ir::Bits bits) {
  return ir::with_type(type, [&]<class T>(T) {
    const auto value = ir::widened(ir::from_bits<T>(bits));
    const std::string digits = fmt::format("{}", value);
    if constexpr (detail::Half<T>) {
      return fmt::format("{}({:#x})", ir::name_of(type), bits);
    } else if constexpr (std::is_floating_point_v<T>) {
      if (!std::isfinite(value))
        return fmt::format("same_bits<{}>({:#x}ull)", ir::name_of(type), bits);
      return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") +
             (sizeof(T) == 4 ? "f" : "");
    } else {
      const bool is_long = sizeof(T) == 8 && digits.size() > 18;
      return is_long ? fmt::format("{}({:#x}ull)", ir::name_of(type), bits) : digits;
    }
  });
}

std::string_view stored_type(Type type) {
  return ir::name_of(type == Type::Bool ? Type::U8 : type);
}

std::string expression(const Instr& instr, std::span<const std::string> operands) {
  if (instr.kind == Kind::Const) return literal(instr.type, instr.imm);
  if (instr.op == Op::Select)
    return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);
  if (instr.op == Op::Bitcast)
    return fmt::format("same_bits<{}>({})", ir::name_of(instr.type), operands[0]);
  if (instr.op == Op::Cast && instr.type == instr.operand) return operands[0];
  if (ir::is_half(instr.type) || ir::is_half(instr.operand))
    return expression_of_halves(instr, operands);
  if (instr.op == Op::Cast) {
    if (ir::is_float(instr.operand) && ir::is_integer(instr.type))
      return fmt::format("saturated<{}>({})", ir::name_of(instr.type), operands[0]);
    return fmt::format("{}({})", ir::name_of(instr.type), operands[0]);
  }
  if (const char* infix = infix_of(instr.op, instr.operand))
    return fmt::format("{} {} {}", operands[0], infix, operands[1]);
  const auto hidden = [&](const std::string& name) {
    return ir::is_library_call(instr.op) ? fmt::format("opaque({})", name) : name;
  };
  std::string list = hidden(operands[0]);
  for (const std::string& operand : operands.subspan(1))
    list += instr.op == Op::Ldexp ? fmt::format(", exponent({})", operand) : ", " + hidden(operand);
  return fmt::format("{}({})", function_of(instr.op, instr.operand), list);
}

std::string narrow_expression(Instr instr, std::span<const std::string> operands) {
  const std::array narrow{fmt::format("i32({})", operands[0]), fmt::format("i32({})", operands[1])};
  instr.type = instr.operand = Type::I32;
  if (instr.op == Op::Div || instr.op == Op::Mod) return expression(instr, narrow);
  // A sum that cannot wrap lets the compiler move a constant term into the address.
  return fmt::format("{} {} {}", narrow[0], ir::traits_of(instr.op).symbol, narrow[1]);
}

std::string atomic_expression(const Instr& atomic, const std::string& element,
                              const std::string& value, const std::string& expected) {
  constexpr std::array names{"Add", "Min", "Max", "And", "Or", "Xor", "Exch", "CAS", "Or"};
  const std::string_view type = ir::name_of(atomic.type);
  if (const auto native = native_type(atomic)) {
    const std::string_view word = ir::name_of(*native);
    const auto as_word = [&](const std::string& name) {
      return fmt::format("same_bits<{}>({})", word, name);
    };
    const std::string operands = atomic.atomic == AtomicOp::Load ? fmt::format("{}(0)", word)
                                 : atomic.atomic == AtomicOp::CompareExchange
                                     ? as_word(expected) + ", " + as_word(value)
                                     : as_word(value);
    return fmt::format("same_bits<{}>(atomic{}(reinterpret_cast<{}*>(&{}), {}))", type,
                       names.at(static_cast<int>(atomic.atomic)), word, element, operands);
  }
  std::string changed = atomic.atomic == AtomicOp::Load ? "old" : value;
  if (atomic.atomic == AtomicOp::CompareExchange)
    changed = fmt::format("old == {} ? {} : old", expected, value);
  if (const auto reduction = ir::reduction_like(atomic)) {
    changed = expression(ir::make_apply(ir::op_of(*reduction), atomic.type, atomic.type, {}),
                         std::array<std::string, 2>{"old", value});
  }
  return fmt::format("atomic_update(&{}, [&]({} old) {{ return {}; }})", element, type, changed);
}

}  // namespace sennit::backend::cuda
