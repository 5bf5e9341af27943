#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "helpers.hpp"

namespace {

template <class T>
class Maths : public testing::Test {
 protected:
  using Limits = std::numeric_limits<T>;

  /// Of every magnitude, with extra weight near 1 and near where exp overflows.
  static View<T> arguments(unsigned seed) {
    std::mt19937 engine(seed);
    std::uniform_real_distribution<double> unit(-1, 1);
    const View<T> view("arguments", 3000);
    const auto host = view.host();
    for (int k = 0; k < 3000; k += 3) {
      host(k) = static_cast<T>(
          std::ldexp(unit(engine), static_cast<int>(unit(engine) * (Limits::max_exponent + 1))));
      host(k + 1) = static_cast<T>(std::ldexp(unit(engine), k % 8));
      host(k + 2) =
          static_cast<T>(std::log(Limits::max()) * (k % 2 == 0 ? 1 : -1) + 2 * unit(engine));
    }
    const std::vector<T> special{0,
                                 -T{0},
                                 1,
                                 -1,
                                 2,
                                 Limits::infinity(),
                                 -Limits::infinity(),
                                 Limits::quiet_NaN(),
                                 Limits::max(),
                                 Limits::lowest(),
                                 Limits::min(),
                                 Limits::denorm_min(),
                                 std::log(Limits::max()) - T{1e-7}};
    const std::size_t n = special.size();
    for (std::size_t k = 0; k < n * n; ++k) host(k) = special[seed == 1 ? k % n : k / n];
    return view;
  }

  template <class Traced>
  void check(const char* name, double ulps, Traced function,
             long double (*exact)(long double, long double)) {
    const View<T> y("y", a_.size());
    parallel_for(name, y.size(), [&](Index i) { y(i) = function(a_(i), b_(i)); });
    const auto a = contents(a_), b = contents(b_), actual = contents(y);
    for (std::size_t k = 0; k < actual.size(); ++k) {
      const long double expected = exact(a[k], b[k]);
      const auto rounded = static_cast<T>(expected);
      if (actual[k] == rounded || (std::isnan(rounded) && std::isnan(actual[k]))) continue;
      const int exponent = std::ilogb(std::clamp(std::abs(rounded), Limits::min(), Limits::max()));
      ASSERT_LE(std::abs(actual[k] - expected) / std::ldexp(1.0L, exponent + 1 - Limits::digits),
                ulps * 1.001)
          << name << " of " << a[k] << " and " << b[k] << " gave " << actual[k] << ", not "
          << rounded;
    }
  }

  View<T> a_ = arguments(1);
  View<T> b_ = arguments(2);
};
using RealTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(Maths, RealTypes);

#define CHECK_FUNCTION(ulps, call)                                                     \
  this->check(                                                                         \
      #call, ulps, [](const auto& x, [[maybe_unused]] const auto& y) { return call; }, \
      [](long double x, [[maybe_unused]] long double y) -> long double { return std::call; })

TYPED_TEST(Maths, ExactFunctionsAreExact) {
  CHECK_FUNCTION(0, fabs(x));
  CHECK_FUNCTION(0, floor(x));
  CHECK_FUNCTION(0, ceil(x));
  CHECK_FUNCTION(0, trunc(x));
  CHECK_FUNCTION(0, round(x));
  CHECK_FUNCTION(0, nearbyint(x));
  CHECK_FUNCTION(0, logb(x));
  CHECK_FUNCTION(0, fmod(x, y));
  CHECK_FUNCTION(0, remainder(x, y));
  CHECK_FUNCTION(0, fmin(x, y));
  CHECK_FUNCTION(0, fmax(x, y));
  CHECK_FUNCTION(0, isnan(x));
  CHECK_FUNCTION(0, isinf(x));
  CHECK_FUNCTION(0, isfinite(x));
  CHECK_FUNCTION(0, ldexp(x, -7));
  CHECK_FUNCTION(0.5, fdim(x, y));
  CHECK_FUNCTION(0.5, sqrt(x));
}

TYPED_TEST(Maths, TheRestAreWithinAnUlpOverTheirWholeRange) {
  CHECK_FUNCTION(1, cbrt(x));
  CHECK_FUNCTION(1, exp(x));
  CHECK_FUNCTION(1, exp2(x));
  CHECK_FUNCTION(1, expm1(x));
  CHECK_FUNCTION(1, log(x));
  CHECK_FUNCTION(1, log2(x));
  CHECK_FUNCTION(1, log10(x));
  CHECK_FUNCTION(1, log1p(x));
  CHECK_FUNCTION(1, sin(x));
  CHECK_FUNCTION(1, cos(x));
  CHECK_FUNCTION(1, tan(x));
  CHECK_FUNCTION(1, asin(x));
  CHECK_FUNCTION(1, acos(x));
  CHECK_FUNCTION(1, atan(x));
  CHECK_FUNCTION(1, tanh(x));
  CHECK_FUNCTION(1, atanh(x));
  CHECK_FUNCTION(1, erf(x));
  CHECK_FUNCTION(1, pow(x, y));
  CHECK_FUNCTION(1, atan2(x, y));
  CHECK_FUNCTION(1, hypot(x, y));
}

TYPED_TEST(Maths, ResultsNearUnderflowAreWithinAnUlp) {
  if (on_gpu()) GTEST_SKIP() << "CUDA's functions have bounds of their own";
  using T = TypeParam;
  std::mt19937 engine(3);
  std::uniform_real_distribution<T> unit(-1, 1);
  const auto tiny = [&] { return unit(engine) * 8 * std::numeric_limits<T>::min(); };
  this->a_ = View<T>("a", 100'000);
  this->b_ = View<T>("b", 100'000);
  std::ranges::generate(this->a_.host(), tiny);
  for (int k = 0; T & b : this->b_.host()) b = ++k % 2 == 0 ? tiny() : 8 * unit(engine);
  CHECK_FUNCTION(1, erf(x));
  CHECK_FUNCTION(1, atan2(x, y));
  CHECK_FUNCTION(1, hypot(x, y));
}

TYPED_TEST(Maths, SomeAreAsGoodAsTheCLibrary) {
  CHECK_FUNCTION(2, sinh(x));
  CHECK_FUNCTION(2, cosh(x));
  CHECK_FUNCTION(2, asinh(x));
  CHECK_FUNCTION(2, acosh(x));
  CHECK_FUNCTION(5, erfc(x));
  CHECK_FUNCTION(9, tgamma(x));
  CHECK_FUNCTION(9, lgamma(x));
}

TYPED_TEST(Maths, AConstantGivesTheSameBitsAsAValueFromMemory) {
  using T = TypeParam;
  constexpr int count = 100;
  const auto argument = [](int k) { return T{1.2437184F} + static_cast<T>(k) / 37; };
  const View<T> x("x", count);
  for (int k = 0; k < count; ++k) x.host()(k) = argument(k);
  const View<T, 2> folded("folded", count, 4), computed("computed", count, 4);
  const auto store = [](const View<T, 2>& y, const auto& row, const Val<T>& value) {
    y(row, 0) = log(value);
    y(row, 1) = exp(value);
    y(row, 2) = sin(value);
    y(row, 3) = tanh(value);
  };
  parallel_for("folded", 1, [&](Index /*i*/) {
    for (int k = 0; k < count; ++k) store(folded, k, argument(k));
  });
  parallel_for("computed", count, [&](Index k) { store(computed, k, x(k)); });
  EXPECT_EQ(contents(folded), contents(computed));
}

TEST(MathsParts, GcdIsTheStandardLibrarys) {
  const View<int, 2> narrow("narrow", 61, 61);
  const View<std::int64_t, 2> wide("wide", 61, 61);
  constexpr std::int64_t large = 6'000'000'042;
  parallel_for("gcd", MDRange<2>({0, 0}, {61, 61}), [=](Index i, Index j) {
    narrow(i, j) = gcd(cast<int>(i - 30), cast<int>(j - 30));
    wide(i, j) = gcd(cast<short>(i - 30), j * large);
  });
  for (int i = 0; i < 61; ++i) {
    for (int j = 0; j < 61; ++j) {
      ASSERT_EQ(narrow.host()(i, j), std::gcd(i - 30, j - 30));
      ASSERT_EQ(wide.host()(i, j), std::gcd(i - 30, j * large));
    }
  }
}

TEST(MathsParts, ModfAndFrexpSplitANumber) {
  const View<double> parts("parts", 4);
  parallel_for("split", 1, [=](Index) {
    Val<int> exponent;
    parts(0) = modf(Val<double>(-2.75), &parts(1));
    parts(2) = frexp(Val<double>(48), &exponent);
    parts(3) = exponent;
  });
  EXPECT_THAT(contents(parts), ElementsAre(-0.75, -2, 0.75, 6));
  EXPECT_EQ(traced([] { return lround(Val<double>(-2.5)); }), -3);
  EXPECT_TRUE(traced([] { return signbit(Val<float>(-0.0F)); }));
}

}  // namespace
