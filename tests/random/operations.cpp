// Every operation on every pair of a type's awkward values, as vector code and as scalar code.
#include <cinttypes>
#include <cstdio>
#include <limits>
#include <vector>

#include "dice.hpp"
#include "digest.hpp"

using namespace sennit;

namespace {

template <class T>
View<T> awkward_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::lowest(), Limits::max(), Limits::min()};
  for (const int small : {0, 1, -1, 2, -2, 3, 7, 8, 31, 32, 63, 64, 65, 100, -100}) {
    values.push_back(static_cast<T>(small));
  }
  if constexpr (std::is_floating_point_v<T>) {
    values.insert(values.end(), {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(),
                                 Limits::denorm_min()});
    for (const double x : {-0.0, 0.5, -0.5, 2.5, 0.49999999999999994, 88.9, 709.9, 127.5, -128.5,
                           255.9, 0x1p31, -0x1p31, 0x1p32, 0x1p63, -0x1p63, 0x1p64, 1e30}) {
      values.push_back(static_cast<T>(x));
    }
    Dice dice(1);
    for (int k = 0; k < 120; ++k)
      values.push_back(static_cast<T>(std::ldexp(dice.real(), k % 40 - 12)));
  }
  const View<T> view("values", values.size());
  std::copy(values.begin(), values.end(), view.host().begin());
  return view;
}

/// `operations(a, b, put)` calls `put` on each result.
template <class T, class Result, class Operations>
void print_digests(const char* family, Operations operations) {
  constexpr int most_results = 64;
  const View<T> values = awkward_values<T>();
  const std::int64_t n = values.size();
  for (const bool as_vectors : {true, false}) {
    const View<Result, 3> results("results", most_results, n, n);
    int count = 0;
    const auto body = [&](const Index& i, const Index& j) {
      count = 0;
      operations(values(i), values(j),
                 [&](const auto& result) { results(count++, i, j) = result; });
    };
    if (as_vectors) {
      parallel_for(family, MDRange<2>({0, 0}, {n, n}), body);
    } else {
      parallel_for(family, MDRange<3>({0, 0, 0}, {n, n, 1}),
                   [&](Index i, Index j, Index) { body(i, j); });
    }
    for (int k = 0; k < count; ++k) {
      Digest digest;
      digest.add(results.slice(k, k + 1));
      std::printf("%s/type%d/%s/%d %016" PRIx64 "\n", family,
                  static_cast<int>(detail::type_of<T>()), as_vectors ? "vector" : "scalar", k,
                  digest.value());
    }
  }
}

template <class T, class Put, class... Results>
void put_all(const Put& put, const Results&... results) {
  (put(cast<T>(results)), ...);
}

template <class... To, class T, class Put>
void put_casts(const Val<T>& value, const Put& put) {
  (put(cast<To>(value)), ...);
}

template <class T>
void print_type() {
  print_digests<T, T>("common", [](const Val<T>& a, const Val<T>& b, const auto& put) {
    put_all<T>(put, a + b, a - b, a * b, a / b, -b, abs(b), min(a, b), max(a, b), a == b, (a != b),
               (a < b), (a <= b), (a > b), (a >= b), !b, select(b, a, b));
  });
  print_digests<T, std::int64_t>("to_integer", [](const Val<T>&, const Val<T>& b, const auto& put) {
    put_casts<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
              std::uint32_t, std::int64_t, std::uint64_t>(b, put);
  });
  print_digests<T, double>("to_real", [](const Val<T>&, const Val<T>& b, const auto& put) {
    put_casts<float, double>(b, put);
  });
  if constexpr (std::is_integral_v<T>) {
    print_digests<T, T>("integer", [](const Val<T>& a, const Val<T>& b, const auto& put) {
      put_all<T>(put, a % b, a & b, a | b, a ^ b, a << b, a >> b, ~b, b / 7, b % 7, b / -1, b / 0,
                 gcd(a, b), gcd(a, -12));
    });
  } else {
    print_digests<T, T>("maths", [](const Val<T>& a, const Val<T>& b, const auto& put) {
      put_all<T>(put, sqrt(b), cbrt(b), floor(b), ceil(b), trunc(b), round(b), rint(b), exp(b),
                 exp2(b), expm1(b), log(b), log2(b), log10(b), log1p(b), logb(b), sin(b), cos(b),
                 tan(b), asin(b), acos(b), atan(b), sinh(b), cosh(b), tanh(b), asinh(b), acosh(b),
                 atanh(b), erf(b), erfc(b), tgamma(b), lgamma(b), pow(a, b), atan2(a, b),
                 hypot(a, b), fmod(a, b), remainder(a, b), nextafter(a, b), copysign(a, b),
                 fma(a, b, b), fmin(a, b), fmax(a, b), fdim(a, b), ldexp(a, cast<int>(b)));
    });
  }
}

template <class... T>
void print_types() {
  (print_type<T>(), ...);
}

}  // namespace

void print_operation_digests() {
  print_types<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
              std::uint32_t, std::int64_t, std::uint64_t, float, double>();
}
