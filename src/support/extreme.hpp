#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace sennit {

/// The minimum or maximum across ranks, with the same bits in any order: a NaN beats any number,
/// two NaNs give the OR of their bits, and -0 is less than +0. It has no branches, so it
/// vectorises.
template <bool Least, class T>
[[gnu::always_inline]] inline T extreme_of(T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  const auto x = std::bit_cast<Bits>(a), y = std::bit_cast<Bits>(b);
  const Bits if_equal = Least ? x | y : x & y;
  const bool a_is_nan = std::isnan(a), b_is_nan = std::isnan(b);
  const bool a_wins = (Least ? a < b : a > b) | a_is_nan;
  const bool alike = (a == b) | (a_is_nan & b_is_nan);
  const Bits if_alike = a_is_nan ? x | y : if_equal;
  return std::bit_cast<T>(alike ? if_alike : a_wins ? x : y);
}

}  // namespace sennit
