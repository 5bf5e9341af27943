// Elements in plain bodies behave as C++'s own numbers, and in traced bodies as Vals.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <sstream>

#include "helpers.hpp"

namespace {

using std::int64_t;

/// Runs `body(i, a, b, out)` on Views in a plain loop, and on host accessors in a `for`.
template <class A, class B, class Out = double, class Body>
void expect_as_in_cpp(Body body) {
  constexpr int64_t n = 37;
  const View<A> a("a", n), a_too("a too", n);
  const View<B> b("b", n), b_too("b too", n);
  const View<Out> out("out", n), out_too("out too", n);
  for (int64_t i = 0; i < n; ++i) {
    const auto k = static_cast<double>(i);
    a.host()(i) = a_too.host()(i) = static_cast<A>(
        static_cast<std::conditional_t<std::is_integral_v<A>, int64_t, double>>(1.7 * k - 20.3));
    b.host()(i) = b_too.host()(i) = static_cast<B>(40.1 - k);
  }
  parallel_for("plain", n, [=](int64_t i) { body(i, a, b, out); });
  for (int64_t i = 0; i < n; ++i) body(i, a_too.host(), b_too.host(), out_too.host());
  EXPECT_EQ(contents(out), contents(out_too));
  EXPECT_EQ(contents(a), contents(a_too));
  EXPECT_EQ(contents(b), contents(b_too));
}

#define AS_IN_CPP(A, B, ...)                                           \
  expect_as_in_cpp<A, B>([](int64_t i, [[maybe_unused]] const auto& a, \
                            [[maybe_unused]] const auto& b,            \
                            [[maybe_unused]] const auto& out) { __VA_ARGS__; })

TEST(PlainValues, ArithmeticConvertsAsInCpp) {
  AS_IN_CPP(float, float, out(i) = 0.1 * a(i) + b(i));
  AS_IN_CPP(float, int, out(i) = a(i) / b(i));
  // NOLINTNEXTLINE(bugprone-integer-division)
  AS_IN_CPP(int, int, out(i) = a(i) / b(i) + a(i) % b(i) - (-a(i) >> 1) + (~b(i) ^ 5));
  AS_IN_CPP(std::int8_t, std::uint16_t, out(i) = a(i) * b(i) * 100; a(i) = a(i) * 50);
  AS_IN_CPP(unsigned, int, out(i) = a(i) - b(i));
  AS_IN_CPP(float, double, auto t = 0.1 * a(i); t += 0.3; out(i) = t);
  AS_IN_CPP(float, int, a(i) *= 0.1; b(i) += 2.6; b(i) <<= 2; out(i) = b(i)++; ++a(i));
  AS_IN_CPP(double, double, out(i) = static_cast<double>(a(i) / 4.0L));
  AS_IN_CPP(double, int, float s = 1; s += a(i); s *= b(i); out(i) = s);
  AS_IN_CPP(Float16, float, out(i) = a(i) * a(i) + b(i); const float f = a(i); b(i) = f);
}

TEST(PlainValues, ConditionsBranchAndShortCircuit) {
  AS_IN_CPP(double, int, if (a(i) > 0) out(i) = std::sqrt(a(i)));
  AS_IN_CPP(double, int, out(i) = (i > 0 && a(i - 1) < 3) || !b(i));
  AS_IN_CPP(double, int, out(i) = a(i) < 0 && b(i + 3) > 30);
  AS_IN_CPP(double, float, out(i) = (a(i) > 0 ? a(i) : 0.0) + (i % 2 ? b(i) : 0.1));
  AS_IN_CPP(double, double, (a(i) < b(i) ? a(i) : b(i)) = 7);
  AS_IN_CPP(
      int, int, while (b(i) > 3) b(i) /= 2; switch (int{b(i)}) {
        case 2: out(i) = 5; break;
        default: out(i) = 6;
      });
}

TEST(PlainValues, CopiesReferencesAndPointers) {
  AS_IN_CPP(double, double, auto c = a(i); a(i) = 1; c += 1; out(i) = c);
  AS_IN_CPP(float, double, auto& r = a(i); r += 1; double& s = b(i); s = r; out(i) = b(i));
  AS_IN_CPP(float, double, const double& r = b(i) * 2; const auto& s = b(i); b(i) = 0;
            out(i) = r + s);
  AS_IN_CPP(float, int, float* p = &a(i); *p += 1; if (i < 30) out(i) = (&b(i))[2] + *(&a(i) + 1));
  AS_IN_CPP(float, int, std::memcpy(&b(i), &a(i), sizeof(float)));
  AS_IN_CPP(std::int8_t, std::int8_t, std::swap(a(i), b(i)));
  AS_IN_CPP(double, int, const std::array table{1.0, 2.0, 3.0};
            out(i) = table[b(i) % 3] + a(b(i) % 37));
}

TEST(PlainValues, MathsIsThatOfCmath) {
  AS_IN_CPP(float, float, out(i) = std::sqrt(b(i)) + std::abs(a(i)) + std::floor(a(i) * 0.3));
  AS_IN_CPP(float, float, out(i) = std::pow(a(i), 2) + std::fmax(a(i), 0));
  AS_IN_CPP(float, int, out(i) = std::fma(a(i), 2, b(i)) + std::copysign(b(i), a(i)));
  AS_IN_CPP(double, double, out(i) = std::max(a(i), b(i)) - std::min<double>(a(i), 0));
  AS_IN_CPP(float, int, using namespace std; out(i) = sqrt(b(i)) + pow(a(i), 2) + abs(b(i) - 20));
  AS_IN_CPP(float, float, using namespace std; out(i) = clamp(a(i), -b(i), b(i)) + min(a(i), b(i)) +
                                                        ldexp(a(i), 3) + lround(a(i)) +
                                                        isnan(a(i)) + signbit(a(i)));
}

template <class T>
T cubic(T x) {
  T result = 1;
  for (int k = 0; k < 3; ++k) result = result * x + 2;
  return result;
}

TEST(PlainValues, TemplatesTakeElements) { AS_IN_CPP(float, int, out(i) = cubic(a(i))); }
#undef AS_IN_CPP

TEST(PlainValues, SennitsOwnFunctionsMixTypes) {
  const View<double> x = view_of("x", {-2.5, 1e30, NAN});
  const View<double, 2> out("out", 3, 3);
  parallel_for("own", 3, [=](int64_t i) {
    out(0, i) = i < 2 ? double{max(x(i), 0)} : 9;
    out(1, i) = cast<int>(x(i));
    out(2, i) = select(x(i) < 0, x(i), 1);
  });
  EXPECT_THAT(contents(out), ElementsAre(0, 1e30, 9, -2, 2147483647, 0, -2.5, 1, 1));
}

TEST(PlainValues, ElementsPrint) {
  const View<int> x = view_of<int>("x", {4, 5});
  std::ostringstream text;
  parallel_for("print", 2, [&](int64_t i) { text << x(i) << ' ' << x(i) * 0.5 << ' '; });
  EXPECT_EQ(text.str(), "4 2 5 2.5 ");
}

TEST(PlainValues, ComplexElements) {
  using C = std::complex<float>;
  const View<C> z = view_of<C>("z", {{3, 4}, {0, 2}}), w("w", 2);
  const View<float> size("size", 2);
  const Scalar<C> shift = C(1, 1);
  parallel_for("complex", 2, [=](int64_t i) {
    const C copy = z(i);
    w(i) = copy * conj(z(i)) + shift();
    w(i).imag() += z(i).real();
    size(i) = norm(z(i));
    z(i) = {2 * z(i).real(), z(i).imag()};
    z(i) *= 2.0F;
  });
  EXPECT_THAT(contents(w), ElementsAre(C(26, 4), C(5, 1)));
  EXPECT_THAT(contents(size), ElementsAre(25, 4));
  EXPECT_THAT(contents(z), ElementsAre(C(12, 8), C(0, 4)));
}

TEST(PlainValues, ScalarsAndVariables) {
  const View<double> x = iota("x", 4);
  const Scalar<double> total = sum_of(x);
  const Variable<int> step("step", 2), found("found", -1);
  parallel_for("scale", 4, [=](int64_t i) {
    if (x(i) == step()) found() = i;
    x(i) = x(i) * step() + total();
  });
  EXPECT_THAT(contents(x), ElementsAre(6, 8, 10, 12));
  EXPECT_EQ(found.get(), 2);
}

TEST(PlainValues, Atomics) {
  constexpr int64_t n = 200'000;
  const View<double> sums("sums", 2);
  const View<int> most("most", 1);
  const Variable<int64_t> count("count", 0);
  const View<int64_t> ticket("ticket", n);
  parallel_for("atomics", independent(n), [=](int64_t i) {
    atomic_add(sums(i % 2), 0.5);
    atomic_max(&most(0), i);
    ticket(i) = atomic_fetch_sub(count, 1);
  });
  EXPECT_THAT(contents(sums), Each(0.25 * n));
  EXPECT_THAT(contents(most), ElementsAre(n - 1));
  EXPECT_EQ(count.get(), -n);
  EXPECT_EQ(sum_of(ticket).get(), -n * (n - 1) / 2);
}

template <class T>
void double_it(Val<T>& value) {
  value *= 2;
}

TEST(PlainValues, HostIndicesStillTrace) {
  const View<float> x = view_of<float>("x", {3, 9, 16});
  const View<double> out("out", 6);
  const Scalar<float> two = 2;
  const bool is_first = true;
  parallel_for("traced", 1, [=](Index i) {
    using namespace std;
    out(0) = 0.1 * x(0);
    auto copy = x(1);
    copy += i + 1;
    out(1) = copy + sqrt(x(2)) + pow(x(0), 2) + min(x(0), x(1)) + fma(x(0), 2, 1);
    out(2) = cubic(two());
    out(3) = is_first ? x(0) : x(i + 1);
    double_it(x(2));
    if_(x(2) > 20, [&] { out(4) = 1; });
    atomic_add(&out(5), x(1));
  });
  EXPECT_THAT(contents(out), ElementsAre(0.1F * 3, 10 + 4 + 9 + 3 + 7, 22, 3, 1, 9));
  EXPECT_THAT(contents(x), ElementsAre(3, 9, 32));
}

TEST(PlainValues, MixingTheTwoKindsIsAnError) {
  const View<double> x = iota("x", 2);
  EXPECT_THAT(error_of([&] {
                parallel_for("traced", 2, [=](Index i) {
                  if (x(0) > 0) x(i) = 1;
                });
              }),
              AllOf(HasSubstr("\"traced\""), HasSubstr("is used as a C++ number")));
  EXPECT_THAT(error_of([&] {
                parallel_for("plain", 2, [=](int64_t i) { double_it(x(i)); });
                fence();
              }),
              HasSubstr("std::int64_t has no Vals"));
  EXPECT_THAT(error_of([&] { x(0) = 1; }), HasSubstr("outside its scope"));
}

}  // namespace
