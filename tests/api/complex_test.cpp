#include <complex>
#include <span>

#include "helpers.hpp"

namespace {

using Complex = std::complex<double>;

/// `formula` gives the same in a body as with std::complex.
template <class Formula>
void expect_as_on_host(Formula formula) {
  const View<Complex> z = view_of<Complex>("z",
                                           {{3, -4}, {-2, 0.5}, {-1e150, -3e150}, {0, 1e-170}}),
                      result("result", 4);
  parallel_for("formula", 4, [=](Index i) { result(i) = formula(z(i), z(0)); });
  for (int k = 0; k < 4; ++k) {
    const Complex expected = formula(z.host()(k), z.host()(0));
    EXPECT_LE(std::abs(result.host()(k) - expected), 1e-15 * std::abs(expected)) << k;
  }
}

TEST(Complex, ArithmeticAndFunctions) {
  expect_as_on_host([](auto a, auto b) { return a * b - conj(a) + 2.0 * -b; });
  expect_as_on_host([](auto a, auto b) { return b / a + (1.0 - a) / Complex(1, 2); });
  expect_as_on_host([](auto a, auto) { return 2.0 / a; });
  expect_as_on_host([](auto a, auto) { return sqrt(a); });
  expect_as_on_host([](auto a, auto b) { return log(a) + exp(b); });
  expect_as_on_host([](auto, auto b) { return sin(b) + 2.0 * cos(b) + pow(b, 0.5); });
  expect_as_on_host([](auto a, auto b) {
    return (a *= a) * 0.0 + abs(b) + arg(b) * norm(b) + real(b) * Complex(0, 1);
  });
}

TEST(Complex, ElementsAreReferencesAndViewsWorkAsOthersDo) {
  std::vector<std::complex<float>> mine(70, {1, 2});
  const View<std::complex<float>> z = wrap(mine), other("other", 70);
  parallel_for("square", 70, [=](Index i) {
    z(i) *= z(i);
    z(i).imag() += i;
    z(i) = select(z(i) == std::complex<float>(-3, 5), 0, z(i));
  });
  EXPECT_THAT(std::span(mine).first(3),
              ElementsAre(std::complex<float>(-3, 4), 0.0F, std::complex<float>(-3, 6)));
  fill(other.slice(1, 70), std::complex<float>(7, 8));
  rotate(z, other);
  deep_copy(z.slice(1, 2), other.slice(2, 3));
  EXPECT_THAT(std::span(mine).first(3),
              ElementsAre(0.0F, std::complex<float>(-3, 6), std::complex<float>(7, 8)));
}

TEST(Complex, ATemporaryFusesAway) {
  Scalar<Complex> sum;
  run_expecting(2, 1, 1, [&] {
    const View<Complex> t("t", 100);
    parallel_for("set", 100, [=](Index i) { t(i) = Val<Complex>(i, 1); });
    sum = parallel_reduce("sum", 100, Sum<Complex>{}, [=](Index i, auto& s) { s += t(i); });
  });
  EXPECT_EQ(sum.get(), Complex(4950, 100));
}

TEST(Complex, LocalsVariablesAndWidths) {
  const Variable<Complex> turn("turn", Complex(0, 1));
  repeat(2, [&] { turn *= Complex(0, 2); });
  const View<Complex> out("out", 3);
  parallel_for("use", 1, [=](Index i) {
    Local<Complex, 2> a{1, turn()};
    a(i) += a(i + 1);
    out(0) = a(0);
    out(1) = Val<double>(0.1) * std::complex<float>(0, 1);
    out(2) = Val<Complex>(49) / Complex(49, 0);
  });
  EXPECT_THAT(contents(out), ElementsAre(Complex(1, -4), Complex(0, 0.1), Complex(1, 0)));
}

}  // namespace
