// What may stand in an expression (host numbers, Vals, Scalars, Variables), and its result type.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "sennit/detail/record.hpp"
#include "sennit/detail/tracer.hpp"
#include "sennit/detail/types.hpp"

namespace sennit {
template <class T>
class Val;
template <class T>
class Scalar;
template <class T>
class Variable;
}  // namespace sennit

namespace sennit::detail {

/// Selects the constructors that take over an untyped value.
struct Adopt {};
/// Selects those that leave a Val unwritten.
struct Unset {};

template <class T, class Plain = T>
class Dual;
template <class X>
inline constexpr bool is_dual = false;
template <class T, class Plain>
inline constexpr bool is_dual<Dual<T, Plain>> = true;

/// The way in to the private parts of the typed handles.
struct Inside {
  template <class X>
  static const auto& of(const X& x) {
    return x.inside_;
  }
};

template <class X>
struct OperandTraits {};

template <class T, Operand::Kind K>
struct OperandOf {
  using Value = T;
  static constexpr Operand::Kind kind = K;
};

template <class X>
struct HostValue : std::conditional<std::is_same_v<X, long double>, double, X> {};
template <class X>
  requires std::is_enum_v<X>
struct HostValue<X> : std::type_identity<decltype(+std::declval<X>())> {};

template <HostNumber X>
struct OperandTraits<X> : OperandOf<typename HostValue<X>::type, Operand::Kind::Number> {};
template <Element T>
struct OperandTraits<Val<T>> : OperandOf<T, Operand::Kind::Traced> {};
template <Element T, class Plain>
struct OperandTraits<Dual<T, Plain>> : OperandTraits<Val<T>> {};
template <Element T>
struct OperandTraits<Scalar<T>> : OperandOf<T, Operand::Kind::Stored> {};
template <Element T>
struct OperandTraits<Variable<T>> : OperandOf<T, Operand::Kind::Stored> {};

template <class X>
using ValueOf = typename OperandTraits<X>::Value;

template <class X>
concept AnyOperand = requires { typename ValueOf<X>; };
template <class X>
concept Traced = AnyOperand<X> && OperandTraits<X>::kind == Operand::Kind::Traced;
template <class X>
concept Stored = AnyOperand<X> && OperandTraits<X>::kind == Operand::Kind::Stored;
template <class X>
concept Untraced = HostNumber<X> || Stored<X>;
template <class X>
concept IntegerOperand = AnyOperand<X> && std::is_integral_v<ValueOf<X>>;

/// Operands that are ours to combine: not all of them are host numbers.
template <class... X>
concept Operands = (AnyOperand<X> && ...) && !(HostNumber<X> && ...);

/// Operands that a plain body may have too.
template <class... X>
concept PlainOperands = ((HostNumber<X> || is_dual<X>) && ...);

template <AnyOperand X>
Operand operand(const X& x) {
  using T = ValueOf<X>;
  Operand result{OperandTraits<X>::kind, type_of<T>(), {}};
  if constexpr (Traced<X>) {
    result.ref = Inside::of<Val<T>>(x);
  } else if constexpr (Stored<X>) {
    result.handle = &Inside::of(x);
  } else if constexpr (Half<T>) {
    result.bits = std::bit_cast<std::uint16_t>(x);
  } else if constexpr (std::is_same_v<T, float>) {
    result.bits = std::bit_cast<std::uint32_t>(x);
  } else if constexpr (std::is_same_v<T, double>) {
    result.bits = std::bit_cast<std::uint64_t>(static_cast<double>(x));
  } else {
    result.bits = static_cast<std::uint64_t>(+x);
  }
  return result;
}

template <class... X>
inline constexpr bool has_floating_value = ((!HostNumber<X> && Floating<ValueOf<X>>) || ...);

/// As std::common_type, with C++23's rules for 16-bit floats. The two kinds of those give a float.
template <class A, class... More>
struct CommonType : std::type_identity<A> {};
template <class A, class B, class... More>
struct CommonType<A, B, More...> {
  static auto of_two() {
    if constexpr (!Half<A> && !Half<B>) {
      return std::common_type_t<A, B>{};
    } else if constexpr (Half<A> && Half<B>) {
      return std::conditional_t<std::is_same_v<A, B>, A, float>{};
    } else {
      return std::conditional_t<std::is_floating_point_v<A> || std::is_integral_v<B>, A, B>{};
    }
  }
  using type = typename CommonType<decltype(of_two()), More...>::type;
};

/// As C++'s `?:`, except that a host number takes the floating type of the value beside it.
template <class... X>
using Common = typename CommonType<
    std::conditional_t<HostNumber<X> && has_floating_value<X...>, bool, ValueOf<X>>...>::type;

/// As C++'s `+`: small integers widen to int.
template <class... X>
using Promoted = decltype(+Common<X...>{});

/// As Promoted, but conditions stay conditions.
template <class... X>
using Bitwise = std::conditional_t<std::is_same_v<Common<X...>, bool>, bool, Promoted<X...>>;

/// As <cmath>: integer values count as double.
template <class... X>
using Real =
    std::conditional_t<((HostNumber<X> || Floating<ValueOf<X>>) && ...), Common<X...>, double>;

/// Applies `op` to operands converted to T: a Val if any operand is one, else a Scalar.
template <class T, class Result = T, class... X>
auto apply_op(Op op, const X&... x) {
  if constexpr ((Traced<X> || ...)) {
    return Val<Result>(Adopt{}, trace_apply(op, type_of<T>(), {operand(x)...}));
  } else {
    return Scalar<Result>(Adopt{}, record_apply(op, type_of<T>(), {operand(x)...}));
  }
}

}  // namespace sennit::detail
