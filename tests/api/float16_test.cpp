// Float16 and BFloat16. tests/python holds their values to NumPy's and ml_dtypes'.
#include <bit>
#include <cmath>

#include "helpers.hpp"

namespace {

template <class T>
class Halves : public testing::Test {
 protected:
  static T of_bits(std::int64_t bits) { return std::bit_cast<T>(static_cast<std::uint16_t>(bits)); }

  static View<T> samples(std::int64_t first, std::int64_t step) {
    const View<T> view("samples", count);
    const auto host = view.host();
    for (std::int64_t k = 0; k < count; ++k) host(k) = of_bits(first + step * k);
    return view;
  }

  /// The bits of a NaN are the backend's own.
  static bool same(T a, T b) { return a.bits == b.bits || (a != a && b != b); }

  static constexpr std::int64_t count = 2003;
};
using HalfTypes = testing::Types<Float16, BFloat16>;
TYPED_TEST_SUITE(Halves, HalfTypes);

static_assert(std::is_same_v<decltype(Val<Float16>() * 2.0), Val<Float16>>);
static_assert(std::is_same_v<decltype(Val<Float16>() + Index()), Val<Float16>>);
static_assert(std::is_same_v<decltype(Val<Float16>() + Val<BFloat16>()), Val<float>>);
static_assert(std::is_same_v<decltype(Val<BFloat16>() + Val<double>()), Val<double>>);
static_assert(std::is_same_v<decltype(exp(Val<BFloat16>())), Val<BFloat16>>);
static_assert(Float16(65519.0) == 65504 && Float16(1 + 0x1p-11 + 0x1p-40) == 1 + 0x1p-10);

TYPED_TEST(Halves, AHostNumberRoundsToTheNearestAndTiesToEven) {
  using T = TypeParam;
  for (std::int64_t bits = 0; this->of_bits(bits) < std::numeric_limits<T>::max(); ++bits) {
    const double lo = this->of_bits(bits), hi = this->of_bits(bits + 1), tie = (lo + hi) / 2;
    ASSERT_LT(lo, hi);
    ASSERT_EQ(T(lo).bits, bits);
    ASSERT_EQ(T(-tie).bits, 0x8000 + bits + bits % 2);
    ASSERT_EQ(T(std::nextafter(tie, lo)).bits, bits);
    ASSERT_EQ(T(std::nextafter(tie, hi)).bits, bits + 1);
  }
  EXPECT_EQ(T(1e300), std::numeric_limits<T>::infinity());
  EXPECT_TRUE(std::isnan(float{T(std::bit_cast<float>(0xff800001))}));
  EXPECT_EQ(std::numeric_limits<T>::denorm_min().bits, 1);
  EXPECT_EQ((T(1) + std::numeric_limits<T>::epsilon()).bits, T(1).bits + 1);
}

TYPED_TEST(Halves, ALoopRoundsEachOperationAsTheHostDoes) {
  using T = TypeParam;
  const View<T> a = this->samples(0, 33), b = this->samples(5, 7919);
  const View<T, 2> out("out", 4, a.size());
  parallel_for("arithmetic", a.size(), [=](Index i) {
    out(0, i) = a(i) * b(i) + a(i);
    out(1, i) = (a(i) - 0.1) / b(i);
    out(2, i) = select(a(i) < b(i), -a(i), sqrt(abs(b(i))));
    out(3, i) = cast<double>(a(i)) * (1 + std::numeric_limits<T>::epsilon() / 2.0 + 0x1p-40);
  });
  const auto x = a.host_read(), y = b.host_read();
  const auto got = out.host_read();
  for (std::int64_t k = 0; k < a.size(); ++k) {
    const std::array<T, 4> wanted{
        x(k) * y(k) + x(k), (x(k) - T(0.1)) / y(k),
        x(k) < y(k) ? -x(k) : T(std::sqrt(std::abs(float{y(k)}))),
        T(x(k) * (1 + std::numeric_limits<T>::epsilon() / 2.0 + 0x1p-40))};
    for (int row = 0; row < 4; ++row)
      ASSERT_TRUE(this->same(got(row, k), wanted[row])) << row << ' ' << k;
  }
}

TYPED_TEST(Halves, MathsFunctionsAndConversions) {
  using T = TypeParam;
  EXPECT_EQ(traced([] { return exp(Val<T>(1)); }), T(std::exp(1.0)));
  EXPECT_EQ(traced([] { return ldexp(Val<T>(3), Index(-4)); }), 0.1875);
  EXPECT_EQ(traced([] { return nextafter(Val<T>(-1), 0); }).bits, T(-1).bits - 1);
  EXPECT_EQ(traced([] { return nextafter(Val<T>(0), -1); }).bits, 0x8001);
  EXPECT_EQ(traced([] { return cast<std::int8_t>(Val<T>(-300)); }), -128);
  EXPECT_EQ(traced([] { return cast<T>(Index((1 << 24) + (1 << 16) + 1)); }),
            T((1 << 24) + (1 << 16) + 1));
  EXPECT_FALSE(traced([] { return cast<bool>(Val<T>(-0.0)); }));
  const Variable<T> total("total", 0.1);
  total += Scalar<T>(2);
  EXPECT_EQ(total.get(), T(0.1) + T(2));
}

TYPED_TEST(Halves, ReductionsAccumulateInFloat) {
  using T = TypeParam;
  const View<T> x("x", 5000), sums("sums", 5000);
  fill(x, 1);
  const Scalar<float> sum =
      parallel_scan("sums", x.size(), Sum<T>{},
                    [=](Index i, Val<float>& partial, bool) { sums(i) = partial += x(i); });
  EXPECT_EQ(sum.get(), 5000);
  EXPECT_EQ(sums.host_read()(4095), 4096);
  const auto [most, place] =
      parallel_reduce("most", x.size(), MaxLoc<T>{},
                      [=](Index i, ValLoc<T>& m) { m = max(m, {-abs(sums(i) - 70), i}); });
  EXPECT_EQ(most.get(), 0);
  EXPECT_EQ(place.get(), 69);
}

TYPED_TEST(Halves, UpdatesThatCollide) {
  using T = TypeParam;
  const View<T> plain("plain", 7), atomic("atomic", 7), least("least", 7);
  parallel_for("count", 1400, [=](Index i) {
    plain(i * 3 % 7) += 1;
    atomic_add(atomic(i % 7), 1);
    atomic_min(least(i % 7), -(i / 7));
  });
  EXPECT_THAT(contents(plain), Each(200));
  EXPECT_THAT(contents(atomic), Each(200));
  EXPECT_THAT(contents(least), Each(-199));
}

TYPED_TEST(Halves, AsKeys) {
  const View<TypeParam> keys = this->samples(0, 7919);
  std::vector<TypeParam> wanted = contents(keys);
  std::ranges::stable_sort(wanted, [](float a, float b) { return a < b || (a == a && b != b); });
  sort_by_key(keys);
  EXPECT_TRUE(std::ranges::equal(contents(keys), wanted, {}, &TypeParam::bits, &TypeParam::bits));
}

}  // namespace
