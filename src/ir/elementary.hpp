// pow, hypot, exp and log of doubles, as plain arithmetic that vector code can hold inline. They
// are written once for any kind of number, so the interpreter and compiled code give the same bits.
// Each is within 0.8 ulp. Arguments near the ends of the range are left to the maths library.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace sennit::ir {

/// `Math` has the members that ScalarMath has, for its own Real.
template <class Math>
class Elementary {
  using Real = Math::Real;

 public:
  /// With `is_fast`, pow loses about an ulp for each unit of |y log x|.
  Elementary(const Math& math, bool is_fast) : math_(math), is_fast_(is_fast) {}

  /// Which way is taken depends on the value of `y` alone, and not on whether it is a constant.
  [[nodiscard]] Real pow(const Real& x, const Real& y) const {
    const auto by_roots_and_products = [&](const auto& bits) {
      return math_.either(y == 2.0, [&] { return x * x; }, [&] { return small_power(x, y, bits); });
    };
    // The binary digits of |y|, from 4 down to a half.
    Real rest = math_.select(y < 0.0, -y, y);
    std::array<decltype(y < y), 4> bits;
    for (int k = 0; k < 4; ++k) {
      const double worth = 4.0 / (1 << k);
      bits[k] = rest >= worth;
      rest = math_.select(bits[k], rest - worth, rest);
    }
    return math_.either(
        rest == 0.0, [&] { return by_roots_and_products(bits); },
        [&] { return general_power(x, y); });
  }

  /// It leaves to the library all but the powers that one operation gives.
  [[nodiscard]] Real pow_without_fma(const Real& x, const Real& y) const {
    const auto root = [&] { return math_.checked((y == 0.5) & (x > 0.0), math_.sqrt(x)); };
    const auto inverse = [&] {
      return math_.either(y == -1.0, [&] { return Real(1.0) / x; }, root);
    };
    return math_.either((y == 2.0) | (y == 1.0), [&] { return math_.select(y == 2.0, x * x, x); },
                        inverse);
  }

  [[nodiscard]] Real exp(const Real& x) const {
    return math_.checked(math_.abs(x) < widest_exponent, exp_of({x, -0.0}));
  }

  [[nodiscard]] Real log(const Real& x) const {
    const auto [k, s] = reduce(x);
    const Real z = s.hi * s.hi;
    const Pair sum = add_smaller(k * ln2_hi, s.hi + s.hi);
    const Real small = math_.fma(k, ln2_lo, math_.fma(s.lo, 2.0, sum.lo));
    return math_.checked(is_normal(x),
                         sum.hi + math_.fma(s.hi * z, polynomial(z, atanh_from_cube), small));
  }

  [[nodiscard]] Real hypot(const Real& x, const Real& y) const {
    const Pair a = product(x, x), b = product(y, y);
    const Real sum = a.hi + b.hi;
    const Real root = math_.sqrt(sum);
    const auto is_safe = ((sum > 0x1p-900) & (sum < 0x1p900)) | ((x == 0.0) & (y == 0.0));
    if (is_fast_) return math_.checked(is_safe, root);
    const auto is_first = a.hi > b.hi;
    const Real lost =
        add_smaller(math_.select(is_first, a.hi, b.hi), math_.select(is_first, b.hi, a.hi)).lo;
    const Real excess = math_.fma(-root, root, sum) + (lost + (a.lo + b.lo));
    return math_.checked(is_safe, root + excess / math_.fma(root, 2.0, 0x1p-1000));
  }

 private:
  /// A number in twice the precision: the sum of the two.
  struct Pair {
    Real hi, lo;
  };

  /// x = 2^k (1 + s) / (1 - s), so that log x = k log 2 + 2 atanh s.
  struct Reduced {
    Real k;
    Pair s;
  };

  static constexpr double widest_exponent = 707;  // e to that, and its inverse, are normal
  /// The first has 42 bits, so its product with an exponent is exact.
  // NOLINTNEXTLINE(modernize-use-std-numbers)
  static constexpr double ln2_hi = 0x1.62e42fefa38p-1, ln2_lo = 0x1.ef35793c7673p-45;
  // Chebyshev fits: of (2 atanh s - 2s) / s^3 and (2 atanh s - 2s - 2s^3/3) / s^5, in s^2 up to
  // 0.02945; and of (e^r - 1 - r) / r^2, for |r| up to 0.3467.
  static constexpr std::array atanh_from_cube{
      0x1.5555555555558p-1, 0x1.99999999952b2p-2, 0x1.2492492df6947p-2, 0x1.c71c62debf86bp-3,
      0x1.7462b69705382p-3, 0x1.39fe208c33457p-3, 0x1.2b5b5fb2eac92p-3};
  static constexpr std::array atanh_from_fifth{
      0x1.999999999999ap-2, 0x1.2492492492522p-2, 0x1.c71c71c6ea871p-3, 0x1.745d177aad02ap-3,
      0x1.3b1395c881220p-3, 0x1.1118c9ee5b8a4p-3, 0x1.df7c5bc7c7563p-4, 0x1.e032e4d8436a1p-4};
  static constexpr std::array exp_from_square{
      0x1.0000000000000p-1,  0x1.5555555555557p-3,  0x1.5555555555556p-5,  0x1.11111111100d3p-7,
      0x1.6c16c16c162cfp-10, 0x1.a01a01abeccc3p-13, 0x1.a01a01a6db488p-16, 0x1.71de02225a2f3p-19,
      0x1.27e4db5bb725ap-22, 0x1.af4e092e1705bp-26, 0x1.1f7315649f2d7p-29};

  static auto is_normal(const Real& x) { return (x >= 0x1p-1022) & (x < 0x1p1023); }

  [[nodiscard]] Pair product(const Real& a, const Real& b) const {
    const Real hi = a * b;
    return {hi, math_.fma(a, b, -hi)};
  }

  [[nodiscard]] Pair product(const Pair& a, const Pair& b) const {
    const auto [hi, lo] = product(a.hi, b.hi);
    return {hi, math_.fma(a.hi, b.lo, math_.fma(a.lo, b.hi, lo))};
  }

  /// Exact if `a` is zero, or no smaller than `b`.
  static Pair add_smaller(const Real& a, const Real& b) {
    const Real hi = a + b;
    return {hi, (a - hi) + b};
  }

  template <class Mask>
  [[nodiscard]] Pair select(const Mask& mask, const Pair& a, const Pair& b) const {
    return {math_.select(mask, a.hi, b.hi), math_.select(mask, a.lo, b.lo)};
  }

  /// By Estrin's scheme, whose chains are short, but with the first term last, for accuracy.
  template <std::size_t N>
  [[nodiscard]] Real polynomial(const Real& x, const std::array<double, N>& coefficients) const {
    std::array<Real, N> terms{};
    for (std::size_t k = 1; k < N; ++k) terms[k] = coefficients[k];
    Real power = x;
    for (std::size_t apart = 1; apart + 1 < N; apart *= 2) {
      for (std::size_t k = 1; k + apart < N; k += 2 * apart)
        terms[k] = math_.fma(power, terms[k + apart], terms[k]);
      power = power * power;
    }
    return math_.fma(x, terms[1], coefficients[0]);
  }

  [[nodiscard]] Reduced reduce(const Real& x) const {
    constexpr std::uint64_t root_of_half = 0x3fe6a09e667f3bcd, bias = std::uint64_t{1024} << 52;
    const auto biased = (math_.bits(x) + (bias - root_of_half)) >> std::uint64_t{52};
    const Real k = math_.real(biased + std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1024);
    const Real m = math_.real(math_.bits(x) + bias - (biased << std::uint64_t{52}));
    const Real above = m - 1.0;
    const Real inverse = Real(1.0) / (m + 1.0);
    const Real s = above * inverse;
    // above - s (m + 1), where m + 1 = above + 2.
    return {k, {s, math_.fma(-s, above, math_.fma(s, -2.0, above)) * inverse}};
  }

  [[nodiscard]] Real exp_of(const Pair& x) const {
    constexpr double rounder = 0x1.8p52;  // its sum with a small number has that in its low bits
    const Real rounded = math_.fma(x.hi, std::numbers::log2e, rounder);
    const Real n = rounded - rounder;
    const Real r = math_.fma(n, -ln2_hi, x.hi);
    const Real extra = math_.fma(n, -ln2_lo, x.lo);
    const Real whole = r + extra;
    const auto [hi, lo] = add_smaller(1.0, r);
    const Real tail = math_.fma(whole * whole, polynomial(whole, exp_from_square), lo + extra);
    return math_.real(math_.bits(hi + tail) + (math_.bits(rounded) << std::uint64_t{52}));
  }

  /// To about 64 bits, since pow multiplies its error by up to 707. With `is_short`, it is within
  /// 2^-58, which will do for a small exponent.
  [[nodiscard]] Pair long_log(const Real& x, bool is_short) const {
    const auto [k, s] = reduce(x);
    const Pair square = product(s.hi, s.hi);
    const Real z = square.hi;
    const Pair first = add_smaller(k * ln2_hi, s.hi + s.hi);
    const Real small = math_.fma(k, ln2_lo, first.lo);
    if (is_fast_)
      return {first.hi + math_.fma(s.hi * z, polynomial(z, atanh_from_cube), small), -0.0};

    if (is_short) {
      const Real low = math_.fma(s.lo, math_.fma(z, 2.0, 2.0), small);
      return add_smaller(first.hi, math_.fma(s.hi * z, polynomial(z, atanh_from_cube), low));
    }

    const Pair factor = product(s.hi, Real(2.0 / 3));
    const Pair cube =
        product({factor.hi, math_.fma(s.hi, 0x1.5555555555555p-55, factor.lo)}, square);
    const Pair second = add_smaller(first.hi, cube.hi);
    const Real fourth = z * z;
    const Real slope = math_.fma(z + fourth, 2.0, 2.0);  // of 2 atanh s
    const Real low = math_.fma(s.lo, slope, small) + (second.lo + cube.lo);
    return add_smaller(second.hi, math_.fma(s.hi * fourth, polynomial(z, atanh_from_fifth), low));
  }

  [[nodiscard]] Real general_power(const Real& x, const Real& y) const {
    if (is_fast_) return by_logarithm(x, y, long_log(x, true));
    return math_.either((y < 4.0) & (y > -4.0),
                        [&] { return by_logarithm(x, y, long_log(x, true)); },
                        [&] { return by_logarithm(x, y, long_log(x, false)); });
  }

  [[nodiscard]] Real by_logarithm(const Real& x, const Real& y, const Pair& log) const {
    Pair exponent = product(y, log.hi);
    exponent.lo = is_fast_ ? Real(-0.0) : math_.fma(y, log.lo, exponent.lo);
    return math_.checked(is_normal(x) & (math_.abs(exponent.hi) < widest_exponent),
                         exp_of(exponent));
  }

  /// `y` is a multiple of a half, between -8 and 8, and `bits` are its digits.
  template <class Mask>
  [[nodiscard]] Real small_power(const Real& x, const Real& y,
                                 const std::array<Mask, 4>& bits) const {
    const auto& [has_four, has_two, has_one, has_half] = bits;
    const Pair square = product(x, x);
    Pair power = select(has_one, {x, 0.0}, {1.0, 0.0});
    Mask has_any = has_one;
    const auto multiply_if = [&](const Mask& wanted, const Pair& factor) {
      power = select(wanted, select(has_any, product(power, factor), factor), power);
      has_any = has_any | wanted;
    };
    const Real root = math_.either(has_half, [&] { return math_.sqrt(x); }, [&] { return x; });
    const auto rest_of_root = [&] {
      return math_.fma(-root, root, x) / math_.fma(root, 2.0, 0x1p-1000);
    };
    multiply_if(has_two, square);
    multiply_if(has_four, product(square, square));
    multiply_if(has_half, {root, math_.either(has_half, rest_of_root, [&] { return x; })});

    const auto inverse = [&] {
      const Real r = Real(1.0) / power.hi;
      const Real shortfall = math_.fma(-r, power.lo, math_.fma(-r, power.hi, 1.0));
      return math_.select(y == -1.0, r, math_.fma(r, shortfall, r));
    };
    const Real value = math_.either(y < 0.0, inverse, [&] {
      return math_.select((y == 0.5) | (y == 1.0), power.hi, power.hi + power.lo);
    });
    const Real size = math_.select(has_half, x, math_.abs(x));
    // These take at most one rounding, whatever the size of x.
    const Mask is_plain = (y == 1.0) | (y == -1.0) | ((y == 0.5) & (x > 0.0)) |
                          ((math_.bits(x) == std::uint64_t{0}) & (y >= 0.0));
    return math_.checked(((size > 0x1p-100) & (size < 0x1p100)) | is_plain, value);
  }

  const Math& math_;
  bool is_fast_;
};

/// On single doubles. `library()` gives what the maths library does.
template <class Library>
struct ScalarMath {
  using Real = double;

  static Real fma(Real a, Real b, Real c) { return std::fma(a, b, c); }
  static Real sqrt(Real x) { return std::sqrt(x); }
  static Real abs(Real x) { return std::abs(x); }
  static std::uint64_t bits(Real x) { return std::bit_cast<std::uint64_t>(x); }
  static Real real(std::uint64_t bits) { return std::bit_cast<Real>(bits); }
  static Real select(bool holds, Real a, Real b) { return holds ? a : b; }
  /// The same, but an arm that no lane takes is not worked out.
  static Real either(bool holds, const auto& a, const auto& b) { return holds ? a() : b(); }
  [[nodiscard]] Real checked(bool is_valid, Real value) const {
    return is_valid ? value : library();
  }

  Library library;
};

}  // namespace sennit::ir
