// The vocabulary that the typed headers share with the compiled library.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "sennit/float16.hpp"

namespace sennit::detail {

inline constexpr int max_rank = 8;
inline constexpr int max_reductions = 64;
/// A nested reduction keeps this many partial results.
inline constexpr int inner_lanes = 8;

enum class Type : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, F16, BF16 };

// clang-format off
/// Each has a row in src/ir/traits.hpp.
enum class Op : std::uint8_t {
  Cast, Select, Neg, Not, Abs,
  Add, Sub, Mul, Div, Mod, And, Or, Xor, Shl, Shr, Min, Max, Gcd,
  Eq, Ne, Lt, Le, Gt, Ge,
  Fma, Sqrt, Floor, Ceil, Trunc, Round, Rint, Copysign,
  Bitcast,  // between a float and the unsigned integer of its size
  Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Logb, Cbrt,
  Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
  Erf, Erfc, Tgamma, Lgamma,
  Pow, Atan2, Hypot, Fmod, Remainder, Nextafter, Ldexp,
};
// clang-format on

/// `Custom` parts combine together, by a traced function.
enum class Combine : std::uint8_t { Sum, Prod, Min, Max, And, Or, Xor, Custom };

/// `Load` changes nothing. `CompareExchange` compares bits.
enum class AtomicOp : std::uint8_t { Add, Min, Max, And, Or, Xor, Exchange, CompareExchange, Load };

/// The built-in reducers that have two Custom parts, side by side.
enum class Pair : std::uint8_t { None, MinLoc, MaxLoc, ComplexProd };

struct Reduction {
  Combine combine;
  Type type;
  Pair pair = Pair::None;
  bool operator==(const Reduction&) const = default;
};

/// Where a view's elements lie in its buffer. Rank 0 is a Scalar or Variable.
struct Layout {
  std::int64_t offset = 0;  // bytes
  std::array<std::int64_t, max_rank> extents{};
  std::array<std::int64_t, max_rank> strides{};  // elements
  int rank = 0;
  Type type = Type::Bool;
  std::uint8_t parts = 1;  // of `type`, side by side in an element: 2 for a complex number

  [[nodiscard]] std::int64_t size() const {
    std::int64_t count = 1;
    for (int d = 0; d < rank; ++d) count *= extents[d];
    return count;
  }
  bool operator==(const Layout&) const = default;
};

/// A half-open box of iterations. Rank 0 is one iteration.
struct Box {
  std::array<std::int64_t, max_rank> lo{};
  std::array<std::int64_t, max_rank> hi{};
  int rank = 0;

  [[nodiscard]] std::int64_t extent(int d) const { return hi[d] > lo[d] ? hi[d] - lo[d] : 0; }
  [[nodiscard]] std::int64_t size() const {
    std::uint64_t count = 1;  // unsigned: an empty box may have huge other extents
    for (int d = 0; d < rank; ++d) count *= static_cast<std::uint64_t>(extent(d));
    return static_cast<std::int64_t>(count);
  }
  bool operator==(const Box&) const = default;
};

template <class T>
concept Half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class T>
concept Floating = std::is_floating_point_v<T> || Half<T>;

template <class T>
concept Element =
    Half<T> || (std::is_arithmetic_v<T> && sizeof(T) <= 8 && !std::is_same_v<T, long double>);

/// std::complex, or anything laid out like it.
template <class C>
concept Complex =
    std::is_floating_point_v<typename C::value_type> && Element<typename C::value_type> &&
    sizeof(C) == 2 * sizeof(typename C::value_type) &&
    requires(const C& number) { C(number.real(), number.imag()); };

/// The type of an element's parts.
template <class T>
struct PartOf : std::type_identity<T> {};
template <Complex C>
struct PartOf<C> : std::type_identity<typename C::value_type> {};

template <class T>
concept HostNumber = std::is_arithmetic_v<T> || Half<T> ||
                     (std::is_enum_v<T> && std::is_convertible_v<T, std::int64_t>);

template <class T>
concept HostInteger = HostNumber<T> && !Floating<T>;

template <Element T>
consteval Type type_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return Type::Bool;
  } else if constexpr (Half<T>) {
    return std::is_same_v<T, Float16> ? Type::F16 : Type::BF16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? Type::F32 : Type::F64;
  } else {
    int code = static_cast<int>(std::is_signed_v<T> ? Type::I8 : Type::U8);
    for (auto bytes = sizeof(T); bytes > 1; bytes /= 2) ++code;
    return static_cast<Type>(code);
  }
}

template <class...>
inline constexpr bool never = false;

}  // namespace sennit::detail
