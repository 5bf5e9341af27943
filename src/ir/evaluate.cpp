#include "ir/evaluate.hpp"

#include <fmt/args.h>
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <numeric>

#include "ir/math_library.hpp"
#include "ir/reduction.hpp"
#include "support/error.hpp"

namespace sennit::ir {
namespace {

template <class T>
T integer_op(Op op, T a, T b) {
  // Unsigned 64-bit arithmetic wraps, and its low bits are right for every narrower type.
  const Bits x = to_bits(a);
  const Bits y = to_bits(b);
  const auto shift = static_cast<int>(y & (8 * sizeof(T) - 1));
  const bool by_minus_one = std::is_signed_v<T> && y == ~Bits{0};
  switch (op) {
    case Op::Neg: return from_bits<T>(0 - x);
    case Op::Not: return from_bits<T>(std::is_same_v<T, bool> ? x ^ 1 : ~x);
    case Op::Abs: return std::is_signed_v<T> && x >> 63 ? from_bits<T>(0 - x) : a;
    case Op::Add: return from_bits<T>(x + y);
    case Op::Sub: return from_bits<T>(x - y);
    case Op::Mul: return from_bits<T>(x * y);
    case Op::Div:
      if (by_minus_one) return from_bits<T>(0 - x);
      return y == 0 ? T{} : static_cast<T>(a / b);
    case Op::Mod: return y == 0 || by_minus_one ? T{} : static_cast<T>(a % b);
    case Op::Gcd: {
      const auto magnitude = [](Bits bits) {
        return std::is_signed_v<T> && bits >> 63 ? 0 - bits : bits;
      };
      return from_bits<T>(std::gcd(magnitude(x), magnitude(y)));
    }
    case Op::And: return from_bits<T>(x & y);
    case Op::Or: return from_bits<T>(x | y);
    case Op::Xor: return from_bits<T>(x ^ y);
    case Op::Shl: return from_bits<T>(x << shift);
    case Op::Shr: return static_cast<T>(a >> shift);
    default: internal_error("not an integer operation");
  }
}

template <class T>
T float_op(Op op, T a, T b, T c) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::fabs(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Fma: return std::fma(a, b, c);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Round: return std::round(a);
    case Op::Rint: return std::rint(a);
    case Op::Copysign: return std::copysign(a, b);
    default: return call_math(op, a, b);
  }
}

template <class T>
Bits typed_op(Op op, T a, T b, T c) {
  switch (op) {
    case Op::Min: return to_bits(std::min(a, b));
    case Op::Max: return to_bits(std::max(a, b));
    case Op::Eq: return to_bits(a == b);
    case Op::Ne: return to_bits(a != b);
    case Op::Lt: return to_bits(a < b);
    case Op::Le: return to_bits(a <= b);
    case Op::Gt: return to_bits(a > b);
    case Op::Ge: return to_bits(a >= b);
    default:
      if constexpr (detail::Floating<T>) {
        return to_bits(T{float_op(op, widened(a), widened(b), widened(c))});
      } else {
        return to_bits(integer_op(op, a, b));
      }
  }
}

template <class To, class From>
To saturating_cast(From value) {
  if constexpr (std::is_floating_point_v<From> && is_integer(detail::type_of<To>())) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

}  // namespace

Bits evaluate(Op op, Type type, Bits a, Bits b, Bits c) {
  if (op == Op::Select) return a != 0 ? b : c;
  return with_type(type, [&]<class T>(T) {
    return typed_op(op, from_bits<T>(a), from_bits<T>(b), from_bits<T>(c));
  });
}

Bits convert(Bits value, Type from, Type to) {
  if (from == to) return value;
  return with_type(from, [&]<class From>(From) {
    return with_type(to, [&]<class To>(To) {
      return to_bits(saturating_cast<To>(widened(from_bits<From>(value))));
    });
  });
}

Bits evaluate(const Instr& instr, Bits a, Bits b, Bits c) {
  if (instr.kind == Kind::Const) return instr.imm;
  if (instr.op == Op::Bitcast) return a;
  return instr.op == Op::Cast ? convert(a, instr.operand, instr.type)
                              : evaluate(instr.op, instr.operand, a, b, c);
}

Bits evaluate_atomic(const Instr& atomic, Bits old, Bits value, Bits expected) {
  if (const auto reduction = reduction_like(atomic))
    return evaluate(op_of(*reduction), atomic.type, old, value);
  const bool exchanges = atomic.atomic == AtomicOp::Exchange ||
                         (atomic.atomic == AtomicOp::CompareExchange && old == expected);
  return exchanges ? value : old;
}

std::string format_values(std::string_view format, std::span<const Type> types,
                          std::span<const Bits> values) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (std::size_t k = 0; k < types.size(); ++k)
    with_type(types[k], [&]<class T>(T) { arguments.push_back(widened(from_bits<T>(values[k]))); });
  return fmt::vformat(format, arguments);
}

std::string as_format(std::string_view text) {
  std::string format;
  for (const char letter : text) format.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  return format;
}

void print_text(const char* text, Type type, Bits value) noexcept {
  try {
    const std::string piece = with_type(type, [&]<class T>(T) {
      return fmt::format(fmt::runtime(text), widened(from_bits<T>(value)));
    });
    std::fwrite(piece.data(), 1, piece.size(), stdout);
    if (piece.ends_with('\n')) std::fflush(stdout);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): compiled code cannot unwind
  }
}

Bits load(const std::byte* address, Type type) {
  if (type == Type::Bool) return to_bits(*address != std::byte{0});
  return with_type(type, [&](auto value) {
    std::memcpy(&value, address, sizeof value);
    return to_bits(value);
  });
}

void store(std::byte* address, Type type, Bits value) {
  with_type(type, [&]<class T>(T) {
    const T typed = from_bits<T>(value);
    std::memcpy(address, &typed, sizeof typed);
  });
}

}  // namespace sennit::ir
