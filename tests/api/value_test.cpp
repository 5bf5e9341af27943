#include <array>
#include <climits>
#include <cmath>

#include "helpers.hpp"

namespace {

using Int = Val<int>;
using Float = Val<float>;
using Double = Val<double>;

template <class A, class B>
using SumOf = decltype(std::declval<A>() + std::declval<B>());

static_assert(std::is_same_v<SumOf<Float, double>, Float>);
static_assert(std::is_same_v<SumOf<Float, Double>, Double>);
static_assert(std::is_same_v<SumOf<Float, Index>, Float>);
static_assert(std::is_same_v<SumOf<Int, double>, Double>);
static_assert(std::is_same_v<SumOf<Int, unsigned>, Val<unsigned>>);
static_assert(std::is_same_v<SumOf<Val<std::uint8_t>, Val<std::uint8_t>>, Int>);
static_assert(std::is_same_v<SumOf<Scalar<float>, double>, Scalar<float>>);
static_assert(std::is_same_v<SumOf<Variable<int>, Scalar<double>>, Scalar<double>>);
static_assert(std::is_same_v<decltype(Val<bool>() & Val<bool>()), Val<bool>>);
static_assert(std::is_same_v<decltype(sqrt(Int())), Double>);
static_assert(std::is_same_v<decltype(pow(Float(), 2.0)), Float>);
static_assert(!std::is_assignable_v<Double, double>, "only a named Val can be assigned to");
static_assert(!std::is_assignable_v<decltype(View<const double>()(0)), double>);
static_assert(!std::is_copy_assignable_v<Variable<int>>);

TEST(Val, IntegersWrapAndNeverTrap) {
  EXPECT_EQ(traced([] { return Int(INT_MAX) + 1; }), INT_MIN);
  EXPECT_EQ(traced([] { return Int(INT_MIN) / -1; }), INT_MIN);
  EXPECT_EQ(traced([] { return Int(INT_MIN) % -1; }), 0);
  EXPECT_EQ(traced([] { return Int(7) / 0; }), 0);
  EXPECT_EQ(traced([] { return Int(7) % 0; }), 0);
  EXPECT_EQ(traced([] { return Int(-7) / 2; }), -3);
  EXPECT_EQ(traced([] { return Int(-7) % 2; }), -1);
  EXPECT_EQ(traced([] { return Int(1) << 33; }), 2);
  EXPECT_EQ(traced([] { return Int(-8) >> 1; }), -4);
  EXPECT_EQ(traced([] { return Val<std::uint8_t>(200) + Val<std::uint8_t>(100); }), 300);
  EXPECT_FALSE(traced([] { return Int(-1) < Val<unsigned>(1); }));
}

TEST(Val, FloatToIntegerSaturates) {
  EXPECT_EQ(traced([] { return cast<int>(Double(1e30)); }), INT_MAX);
  EXPECT_EQ(traced([] { return cast<std::int8_t>(Float(-1e9)); }), -128);
  EXPECT_EQ(traced([] { return cast<unsigned>(Double(-3)); }), 0U);
  EXPECT_EQ(traced([] { return cast<std::int64_t>(Double(NAN)); }), 0);
  EXPECT_EQ(traced([] { return cast<int>(Double(-2.9)); }), -2);
  EXPECT_TRUE(traced([] { return cast<bool>(Double(0.1)); }));
}

TEST(Val, MinAndMaxAreTheStandardOnes) {
  using namespace std;  // std::min must not win
  EXPECT_EQ(traced([] { return min(Double(1), Double(NAN)); }), 1);
  EXPECT_TRUE(std::isnan(traced([] { return max(Double(NAN), Double(1)); })));
  EXPECT_EQ(traced([] { return fmax(Double(NAN), 1); }), 1);
  EXPECT_EQ(traced([] { return clamp(Int(9), Int(1), Int(5)); }), 5);
}

TEST(Val, AHostNumberTakesTheFloatingTypeBesideIt) {
  EXPECT_TRUE(traced([] { return Float(0.1F) == 0.1; }));
}

TEST(Val, AutoLoadsAndAReferenceNamesTheElement) {
  const View<double> x = view_of("x", {1, 2}), y("y", 1);
  parallel_for("names", 1, [=](Index i) {
    auto copy = x(i);
    auto& element = x(i);
    ++i;  // the element stays where it was named
    copy += 10;
    element += 100;
    y(0) = copy + element + x(i);
  });
  EXPECT_THAT(contents(x), ElementsAre(101, 2));
  EXPECT_THAT(contents(y), ElementsAre(114));
}

TEST(Val, SwapExchangesValuesAndElements) {
  const View<int> a = view_of<int>("a", {1, 2}), b = view_of<int>("b", {3, 4});
  parallel_for("swap", 2, [=](Index i) {
    std::swap(a(i), b(i));
    Int p = a(i), q = 0;
    std::swap(p, q);
    a(i) = 10 * q + p++;
  });
  EXPECT_THAT(contents(a), ElementsAre(30, 40));
  EXPECT_THAT(contents(b), ElementsAre(1, 2));
}

struct Horner {
  View<double> x;
  std::array<double, 3> coefficients;

  void operator()(const Index& i) const {
    Double result;
    for (const double c : coefficients) result = result * x(i) + c;
    x(i) = result;
  }
};

TEST(Val, FunctorsWorkAndHostLoopsUnroll) {
  const View<double> x = iota("x", 3);
  parallel_for("horner", 3, Horner{x, {1, 2, 3}});
  EXPECT_THAT(contents(x), ElementsAre(3, 6, 11));
}

TEST(Scalar, ArithmeticStaysInTheGraph) {
  const View<double> x = iota("x", 5);
  Scalar<double> result;
  run_expecting(1, 1, 0, [&] {
    const Scalar<double> total = sum_of(x);
    result = select((total > 5) & !(total > 50), sqrt(max(total - 1, 4.0)) / 2, -total);
  });
  EXPECT_EQ(result.get(), 1.5);
}

TEST(Variable, SnapshotsAndLoopsSeeItInProgramOrder) {
  const Variable<double> dt("dt", 0.5);
  const View<double> x("x", 2);
  const Scalar<double> before = dt;
  parallel_for("first", 2, [=](Index i) { x(i) = dt(); });
  dt += 1;
  dt.set(dt * before);
  parallel_for("second", 2, [=](Index i) { x(i) += 10 * dt(); });
  EXPECT_EQ(before.get(), 0.5);
  EXPECT_EQ(dt.get(), 0.75);
  EXPECT_THAT(contents(x), Each(8));
}

TEST(Variable, OneIterationMayStoreToIt) {
  const View<double> x = iota("x", 100), y("y", 100);
  const Variable<std::int64_t> where("where");
  run_expecting(2, 2, 0, [&] {
    parallel_for("find", 100, [=](Index i) { if_(x(i) == 77, [&] { where() = i; }); });
    parallel_for("use", 100, [=](Index i) { y(i) = where(); });
  });
  EXPECT_THAT(contents(y), Each(77));
}

TEST(Value, ATemplateServesHostNumbersAndVals) {
  const auto nudge = []<class T>(const T& x) {
    return select(x > 0, x + std::numeric_limits<T>::epsilon(), cast<double>(7));
  };
  EXPECT_EQ(nudge(1.0), 1 + 0x1p-52);
  EXPECT_EQ(traced([&] { return nudge(Val<double>(1)); }), nudge(1.0));
}

}  // namespace
