// Counter-based random numbers, in a body: the same for any thread count, and with no state to
// keep.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "sennit/math.hpp"

namespace sennit {

/// Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011).
inline std::array<Val<std::uint32_t>, 4> philox(const std::array<Val<std::uint32_t>, 4>& counter,
                                                const std::array<Val<std::uint32_t>, 2>& key) {
  using Wide =
      Val<std::uint64_t>;  // a product needs 64 bits, so vectors keep that width throughout
  const Wide low = 0xffffffff, half = 32;
  const std::array<Wide, 2> multiplier{0xd2511f53, 0xcd9e8d57}, bump{0x9e3779b9, 0xbb67ae85};
  std::array<Wide, 4> x{counter[0], counter[1], counter[2], counter[3]};
  std::array<Wide, 2> k{key[0], key[1]};
  for (int round = 0; round < 10; ++round) {
    const Wide first = (x[0] & low) * multiplier[0], second = (x[2] & low) * multiplier[1];
    x = {(second >> half) ^ x[1] ^ k[0], second, (first >> half) ^ x[3] ^ k[1], first};
    k = {k[0] + bump[0], k[1] + bump[1]};
  }
  return {x[0], x[1], x[2], x[3]};
}

/// A sequence of 2^32 draws that depends on its three numbers alone. Give each iteration its own
/// `stream`, such as its index, and each pass of a time loop its own `step`, of 32 bits.
class Random {
  using Word = Val<std::uint32_t>;
  using Wide = Val<std::uint64_t>;

 public:
  Random(const Wide& seed, const Wide& stream, const Word& step = 0)
      : key_{seed, seed >> 32}, counter_{0, step, stream, stream >> 32} {}

  Wide bits() { return draw()[0]; }

  /// From 0 up to, but not including, 1.
  template <std::floating_point T = double>
  Val<T> uniform() {
    return fraction<T>(bits());
  }

  /// With mean 0 and variance 1.
  template <std::floating_point T = double>
  Val<T> normal() {
    const auto [radius, angle] = draw();
    return sqrt(-2 * log(1 - fraction<T>(radius))) * cos(6.283185307179586 * fraction<T>(angle));
  }

 private:
  std::array<Wide, 2> draw() {
    const auto [a, b, c, d] = philox(counter_, key_);
    ++counter_[0];
    return {cast<std::uint64_t>(b) << 32 | a, cast<std::uint64_t>(d) << 32 | c};
  }

  template <class T>
  static Val<T> fraction(const Wide& bits) {
    constexpr int digits = std::numeric_limits<T>::digits;
    using Whole = std::conditional_t<(digits < 32), std::int32_t, std::int64_t>;
    return cast<T>(cast<Whole>(bits >> (64 - digits))) * (std::numeric_limits<T>::epsilon() / 2);
  }

  std::array<Word, 2> key_;
  std::array<Word, 4> counter_;
};

}  // namespace sennit
