// pow takes several ways, by its exponent and by how near its result is to the ends of the range.
#include <cmath>
#include <limits>
#include <random>

#include "helpers.hpp"

namespace {

constexpr int samples = 4000;
constexpr double endless = std::numeric_limits<double>::infinity();

double ulps_from(long double exact, double value) {
  const auto rounded = static_cast<double>(exact);
  if (std::isnan(rounded) || std::isinf(rounded) || rounded == 0) {
    const bool is_same = value == rounded && std::signbit(value) == std::signbit(rounded);
    return is_same || (std::isnan(rounded) && std::isnan(value)) ? 0 : endless;
  }
  const double size = std::abs(rounded);
  return static_cast<double>(std::abs(value - exact) / (std::nextafter(size, endless) - size));
}

/// On a GPU, it is the bound that NVIDIA gives for its own pow.
double most_ulps() { return on_gpu() ? 2 : 1; }

View<double> bases() {
  std::mt19937 engine(1);
  std::uniform_real_distribution<double> unit(-1, 1);
  const View<double> x("x", samples);
  const std::array special{0.0, -0.0, 1.0, -1.0, endless, -endless, std::nan(""), 5e-324, 1e308};
  for (int k = 0; double& value : x.host()) {
    const double size = std::exp2(unit(engine) * (k % 3 == 0 ? 130 : 1));
    value = k < std::ssize(special) ? special[k] : k % 7 == 0 ? -size : size;
    ++k;
  }
  return x;
}

TEST(Power, IsWithinAnUlpEvenWhereItsLogarithmIsLarge) {
  std::mt19937 engine(2);
  std::uniform_real_distribution<double> exponent(-708, 708);
  const View<double> x = bases(), y("y", samples), z("z", samples);
  for (int k = 0; k < samples; ++k)
    y.host()(k) = exponent(engine) / std::log(std::abs(x.host()(k)));
  parallel_for("pow", samples, [=](Index i) { z(i) = pow(x(i), y(i)); });
  for (int k = 0; k < samples; ++k) {
    const long double a = x.host()(k), b = y.host()(k);
    EXPECT_LE(ulps_from(std::pow(a, b), z.host()(k)), most_ulps()) << a << " to " << b;
  }
}

TEST(Power, HasTheSameBitsHoweverItsExponentArrives) {
  const View<double> x = bases(), each("each", samples);
  const View<double, 2> z("z", 3, samples);
  for (int twice = -17; twice <= 17; ++twice) {
    const double y = twice / 2.0;
    const Variable<double> held("held", y);
    // Its neighbours take other ways.
    parallel_for("exponents", samples, [=](Index i) { each(i) = select(i % 2 == 0, y, 0.3); });
    fence();
    parallel_for("pow", samples, [=](Index i) {
      z(0, i) = pow(x(i), y);
      z(1, i) = pow(x(i), held());
      z(2, i) = pow(x(i), each(i));
    });
    const auto values = z.host();
    for (int k = 0; k < samples; k += 2) {
      const long double base = x.host()(k);
      ASSERT_LE(ulps_from(std::pow(base, y), values(0, k)), most_ulps()) << base << " to " << y;
      for (const int way : {1, 2}) ASSERT_EQ(ulps_from(values(0, k), values(way, k)), 0);
    }
  }
}

TEST(Power, IsExactWhereItCanBe) {
  if (on_gpu()) GTEST_SKIP() << "CUDA has a pow of its own";
  const View<double> x = bases(), z("z", 40);
  const Scalar<int> wrong =
      parallel_reduce("plain", Range(9, samples), Sum<int>{}, [=](Index i, Val<int>& sum) {
        const Val<double> size = abs(x(i));
        sum += cast<int>((pow(x(i), 2) != x(i) * x(i)) | (pow(x(i), -1) != 1 / x(i)) |
                         (pow(x(i), 1) != x(i)) |
                         ((size > 1e-30) & (size < 1e30) & (pow(size, 0.5) != sqrt(size))));
      });
  EXPECT_EQ(wrong.get(), 0);
  parallel_for("tens", 23, [=](Index i) { z(i) = pow(10.0, cast<double>(i)); });
  for (int k = 0; k < 23; ++k) EXPECT_EQ(z.host()(k), std::stod("1e" + std::to_string(k)));
}

}  // namespace
