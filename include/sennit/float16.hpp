// The 16-bit floats, as host numbers. Each operation is made in float, and then rounded.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace sennit {

/// `Digits` counts the bits of the significand, the hidden one included. Conversions round to the
/// nearest, and ties to even. They have no branches, so that loops of them vectorise.
template <int Digits>
class BasicFloat16 {
 public:
  BasicFloat16() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr BasicFloat16(T value) {
    if constexpr (std::is_same_v<T, float>) {
      bits = narrowed(value);
    } else {
      bits = narrowed(rounded_to_odd(static_cast<double>(value)));
    }
  }
  template <int Other>
  constexpr explicit BasicFloat16(BasicFloat16<Other> other) : BasicFloat16(float{other}) {}

  constexpr operator float() const {
    if constexpr (Digits == 8) return std::bit_cast<float>(std::uint32_t{bits} << 16);
    const std::int32_t size = bits & 0x7fff;
    const auto subnormal = std::bit_cast<std::int32_t>(static_cast<float>(size) * 0x1p-24F);
    const std::int32_t normal = (size << 13) + (size >= 0x7c00 ? 2 * rebias : rebias);
    return std::bit_cast<float>(chosen(size < 0x400, subnormal, normal) | (bits & 0x8000U) << 16);
  }

  std::uint16_t bits;

 private:
  static constexpr std::int32_t rebias = (127 - 15) << 23;

  static constexpr std::int32_t chosen(bool condition, std::int32_t a, std::int32_t b) {
    return b ^ ((a ^ b) & -std::int32_t{condition});
  }

  /// An inexact result has its last bit set, so that rounding it again gives what rounding once
  /// would.
  static constexpr float rounded_to_odd(double value) {
    const auto nearest = static_cast<float>(value);
    const bool is_above = nearest > value, is_below = nearest < value;
    const std::uint32_t truncated =
        std::bit_cast<std::uint32_t>(nearest) - ((value < 0 ? is_below : is_above) ? 1 : 0);
    return std::bit_cast<float>(truncated | (is_above || is_below ? 1U : 0U));
  }

  static constexpr std::uint16_t narrowed(float value) {
    constexpr int dropped = 24 - Digits;
    const auto word = std::bit_cast<std::uint32_t>(value);
    const auto size = static_cast<std::int32_t>(word & 0x7fffffff);
    const std::uint32_t raised =
        (word & 0x7fffffff) + (1 << (dropped - 1)) - 1 + (word >> dropped & 1);
    auto result = static_cast<std::int32_t>(raised >> dropped);
    if constexpr (Digits == 11) {
      // Adding a half leaves a subnormal's digits at the end of the float.
      const auto subnormal =
          std::bit_cast<std::int32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3f000000;
      result = chosen(size < 0x38800000, subnormal, result - (rebias >> dropped));
      result = chosen(size >= 0x477ff000, 0x7c00, result);
    }
    constexpr std::int32_t quiet = 0x8000 - (1 << (Digits - 2));
    result = chosen(size > 0x7f800000, quiet | (size >> dropped & 0x7fff), result);
    return static_cast<std::uint16_t>(result | (word >> 16 & 0x8000));
  }
};

/// IEEE 754's binary16. It has the bits of CUDA's __half, and of _Float16.
using Float16 = BasicFloat16<11>;
/// The upper half of a float. It has the bits of CUDA's __nv_bfloat16.
using BFloat16 = BasicFloat16<8>;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators
#define SENNIT_FLOAT16_OPERATOR(symbol, compound)                                                  \
  template <int Digits>                                                                            \
  constexpr BasicFloat16<Digits> operator symbol(BasicFloat16<Digits> a, BasicFloat16<Digits> b) { \
    return float{a} symbol float{b};                                                               \
  }                                                                                                \
  template <int Digits>                                                                            \
  constexpr BasicFloat16<Digits>& operator compound(                                               \
      BasicFloat16<Digits>& a, std::type_identity_t<BasicFloat16<Digits>> b) {                     \
    return a = a symbol b;                                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

SENNIT_FLOAT16_OPERATOR(+, +=)
SENNIT_FLOAT16_OPERATOR(-, -=)
SENNIT_FLOAT16_OPERATOR(*, *=)
SENNIT_FLOAT16_OPERATOR(/, /=)
#undef SENNIT_FLOAT16_OPERATOR

template <int Digits>
constexpr BasicFloat16<Digits> operator+(BasicFloat16<Digits> a) {
  return a;
}
template <int Digits>
constexpr BasicFloat16<Digits> operator-(BasicFloat16<Digits> a) {
  return -float{a};
}

}  // namespace sennit

template <int Digits>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): a permitted specialisation
class std::numeric_limits<sennit::BasicFloat16<Digits>> : public std::numeric_limits<float> {
  using Half = sennit::BasicFloat16<Digits>;
  static constexpr bool is_ieee = Digits == 11;

 public:
  static constexpr bool is_iec559 = is_ieee;
  static constexpr int digits = Digits;
  static constexpr int digits10 = is_ieee ? 3 : 2;
  static constexpr int max_digits10 = is_ieee ? 5 : 4;
  static constexpr int min_exponent = is_ieee ? -13 : -125;
  static constexpr int max_exponent = is_ieee ? 16 : 128;
  static constexpr int min_exponent10 = is_ieee ? -4 : -37;
  static constexpr int max_exponent10 = is_ieee ? 4 : 38;

  static constexpr Half min() { return is_ieee ? 0x1p-14F : 0x1p-126F; }
  static constexpr Half max() { return is_ieee ? 0x1.ffcp15F : 0x1.fep127F; }
  static constexpr Half lowest() { return -max(); }
  static constexpr Half epsilon() { return is_ieee ? 0x1p-10F : 0x1p-7F; }
  static constexpr Half denorm_min() { return is_ieee ? 0x1p-24F : 0x1p-133F; }
  static constexpr Half infinity() { return std::numeric_limits<float>::infinity(); }
  // NOLINTNEXTLINE(readability-identifier-naming)
  static constexpr Half quiet_NaN() { return std::numeric_limits<float>::quiet_NaN(); }
};
