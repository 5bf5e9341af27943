#include "ir/types.hpp"

#include <array>

namespace sennit::ir {

int arity(Op op) {
  if (op == Op::Select || op == Op::Fma) return 3;
  if ((op >= Op::Add && op <= Op::Ge) || op == Op::Copysign || op >= Op::Pow) return 2;
  return 1;
}

std::string_view name_of(Op op) {
  // clang-format off
  static constexpr std::array names{
      "cast", "select", "neg", "not", "abs",
      "add", "sub", "mul", "div", "mod", "and", "or", "xor", "shl", "shr", "min", "max",
      "eq", "ne", "lt", "le", "gt", "ge",
      "fma", "sqrt", "floor", "ceil", "trunc", "round", "rint", "copysign", "bitcast",
      "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logb", "cbrt",
      "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
      "erf", "erfc", "tgamma", "lgamma",
      "pow", "atan2", "hypot", "fmod", "remainder", "nextafter", "ldexp"};
  // clang-format on
  static_assert(names.size() == static_cast<std::size_t>(Op::Ldexp) + 1);
  return names.at(static_cast<std::size_t>(op));
}

std::string_view name_of(Type type) {
  static constexpr std::array names{"bool", "i8",  "i16", "i32", "i64", "u8",
                                    "u16",  "u32", "u64", "f32", "f64"};
  return names.at(static_cast<std::size_t>(type));
}

std::string_view name_of(Combine combine) {
  static constexpr std::array names{"Sum",    "Prod",  "Min",    "Max",
                                    "BitAnd", "BitOr", "BitXor", "reducer"};
  return names.at(static_cast<std::size_t>(combine));
}

std::string_view name_of(AtomicOp op) {
  static constexpr std::array names{
      "add", "min", "max", "and", "or", "xor", "exchange", "compare_exchange", "load"};
  return names.at(static_cast<std::size_t>(op));
}

}  // namespace sennit::ir
