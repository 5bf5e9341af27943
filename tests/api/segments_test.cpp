// Rows that vector code cuts where a division or a comparison of the index changes its course.
#include <limits>

#include "helpers.hpp"

namespace {

/// `expression` works on an Index and on a host integer alike.
template <class Expression>
void expect_as_on_host(std::int64_t lo, std::int64_t count, Expression expression) {
  const View<std::int64_t> out("out", count);
  parallel_for("cut", Range(lo, lo + count),
               [&](Index i) { if_(i >= lo, [&] { out(i - lo) = expression(i); }); });
  const auto found = out.host_read();
  for (std::int64_t k = 0; k < count; ++k) ASSERT_EQ(found(k), expression(lo + k)) << lo + k;
}

TEST(Segments, QuotientsAndRemaindersOnBothSidesOfZero) {
  for (const std::int64_t n : {67, 128, 301}) {
    expect_as_on_host(-1000, 2003, [=](auto i) { return (i + 5) / n * 1000 + (i - 3) % n; });
    expect_as_on_host(-1000, 2003, [=](auto i) { return (i % n + n) % (n + 70) + i / n % 3; });
  }
  expect_as_on_host(-1000, 2003, [](auto i) { return (i >> 7) * 1000 + ((i + 1) & 255); });
}

TEST(Segments, EachComparisonFromEitherSide) {
  const auto compared = [](auto a, auto b) {
    return (a < b) + 2 * (a <= b + 10) + 4 * (a > b + 21) + 8 * (a >= b + 30) + 16 * (a == b + 43) +
           32 * (a != b + 50);
  };
  expect_as_on_host(-500, 1001, [&](auto i) { return compared(i, std::int64_t{7}); });
  expect_as_on_host(-500, 1001, [&](auto i) { return compared(std::int64_t{7}, i); });
  expect_as_on_host(-500, 1001, [&](auto i) { return compared(i % 400, std::int64_t{7}); });
}

TEST(Segments, EndWhereAnIndexWraps) {
  constexpr std::int64_t greatest = std::numeric_limits<std::int64_t>::max();
  const View<std::int64_t> out("out", 1000);
  parallel_for("wrap", 1000, [&](Index i) {
    const Index far = i + (greatest - 500);
    if_(far > 0, [&] { out(i) = far % 301; }, [&] { out(i) = far % 301 - 1; });
  });
  for (std::int64_t k = 0; k < 1000; ++k) {
    const auto far = static_cast<std::int64_t>(k + std::uint64_t{greatest - 500});
    ASSERT_EQ(out.host_read()(k), far % 301 - (far > 0 ? 0 : 1)) << k;
  }
}

TEST(Segments, AFlatIndexAndATorusGiveWhatTwoIndicesDo) {
  constexpr std::int64_t rows = 37, cols = 71;
  const View<double, 2> u("u", rows, cols), flat("flat", rows, cols), plain("plain", rows, cols);
  const MDRange<2> all({0, 0}, {rows, cols});
  parallel_for("start", all, [&](Index i, Index j) { u(i, j) = i * 100 + j; });
  parallel_for("flat", rows * cols, [&](Index k) {
    const Index i = k / cols, j = k % cols;
    flat(i, j) += u((i + 1) % rows, j) - 2 * u(i, (j + cols - 1) % cols);
  });
  parallel_for("torus", all, [&](Index i, Index j) {
    plain(i, j) = u((i + 1) % rows, j) - 2 * u(i, (j + cols - 1) % cols);
  });
  const auto at = u.host_read();
  for (std::int64_t k = 0; k < rows * cols; ++k) {
    const std::int64_t i = k / cols, j = k % cols;
    const double wanted = at((i + 1) % rows, j) - 2 * at(i, (j + cols - 1) % cols);
    ASSERT_EQ(flat.host_read()(i, j), wanted) << k;
    ASSERT_EQ(plain.host_read()(i, j), wanted) << k;
  }
}

template <class T>
void expect_exact_division_near(std::int64_t top) {
  constexpr int count = 512;
  const View<T> a("a", count), b("b", count), quotients("q", count), rests("r", count);
  for (int k = 0; k < count; ++k) {
    const std::int64_t by = k % 2 == 0 ? 3 + k : top - k;
    b.host()(k) = static_cast<T>(k < 480 ? by : -by);
    a.host()(k) = static_cast<T>(top / by * by - k % 3);
  }
  const View<double> waves("waves", count);
  parallel_for("divide", count, [&](Index i) {
    quotients(i) = a(i) / b(i), rests(i) = a(i) % b(i);
    waves(i) = sin(waves(i));  // which makes vector code worth while
  });
  for (int k = 0; k < count; ++k) {
    ASSERT_EQ(quotients.host_read()(k), a.host_read()(k) / b.host_read()(k)) << k;
    ASSERT_EQ(rests.host_read()(k), a.host_read()(k) % b.host_read()(k)) << k;
  }
}

TEST(Division, ByDataIsExactAroundMultiples) {
  expect_exact_division_near<int>(INT32_MAX);
  for (const int bits : {31, 32, 54}) expect_exact_division_near<std::int64_t>((1LL << bits) - 1);
}

template <class Narrow>
void expect_remainders_by(std::int64_t wide) {
  const View<std::int64_t> rests("rests", 4096);
  parallel_for("divide", 4096, [&](Index i) { rests(i) = i % cast<Narrow>(Index(wide)); });
  const auto found = rests.host_read();
  for (std::int64_t i = 0; i < 4096; ++i)
    ASSERT_EQ(found(i), i % static_cast<Narrow>(wide)) << i << " by " << wide;
}

TEST(Segments, ADivisorIsWhatItsCastLeaves) {
  expect_remainders_by<std::int8_t>(200);
  expect_remainders_by<std::uint8_t>(-56);
  expect_remainders_by<std::int16_t>(65536 + 100);
  expect_remainders_by<int>((std::int64_t{1} << 32) - 100);
}

TEST(Segments, AReductionOverThemKeepsItsOrder) {
  for (const std::int64_t cols : {64, 67, 131, 301}) {
    constexpr std::int64_t rows = 23;
    const std::int64_t count = rows * cols - 5;
    const View<double, 2> u("u", rows, cols), seen("seen", rows, cols);
    parallel_for("start", MDRange<2>({0, 0}, {rows, cols}),
                 [&](Index i, Index j) { u(i, j) = 1.0 / (1 + i * 7 + j * j); });
    const auto term = [&](Index k) {
      const Index i = k / cols, j = k % cols;
      return u(i, j) - 0.3 * u((i + 1) % rows, (j + cols - 1) % cols);
    };
    const View<double> terms("terms", count);
    parallel_for("terms", count, [&](Index k) { terms(k) = term(k + 3); });
    fence();
    const double wanted = sum_of(terms).get();
    const auto found =
        parallel_reduce("cut", Range(3, count + 3), Sum<double>{}, [&](Index k, Val<double>& sum) {
          sum += term(k);
          seen(k / cols, k % cols) += 1;
        });
    EXPECT_EQ(found.get(), wanted) << cols;
    const auto visits = seen.host_read();
    for (std::int64_t k = 0; k < rows * cols; ++k)
      ASSERT_EQ(visits(k / cols, k % cols), k >= 3 && k < count + 3 ? 1 : 0) << k;
  }
}

template <class T>
void expect_short_rows_updated_once() {
  for (const std::int64_t cols : {3, 4, 5, 9, 16, 17, 31, 32, 33, 77}) {
    const View<T, 2> u("u", 20, cols);
    const MDRange<2> inside({1, 1}, {19, cols - 1});
    parallel_for("add", inside, [&](Index i, Index j) { u(i, j) += cast<T>(i + j); });
    fence();
    const auto count =
        parallel_reduce("add and count", inside, Sum<T>{}, [&](Index i, Index j, Val<T>& sum) {
          u(i, j) += T{1};
          sum += cast<T>((i == 1) & (u(i, j) > T{2}));
        });
    EXPECT_EQ(count.get(), cols - 2);
    const auto found = u.host_read();
    for (std::int64_t k = 0; k < 20 * cols; ++k) {
      const std::int64_t i = k / cols, j = k % cols;
      const bool is_inside = i > 0 && i < 19 && j > 0 && j < cols - 1;
      ASSERT_EQ(found(i, j), is_inside ? i + j + 1 : 0) << k << " in rows of " << cols;
    }
  }
}

TEST(Segments, TheShortVectorAtARowsEndStoresOnlyItsOwnLanes) {
  expect_short_rows_updated_once<double>();
  expect_short_rows_updated_once<float>();
  expect_short_rows_updated_once<std::int8_t>();
}

TEST(Segments, AnIndexThatUsesEachStepTwiceDoesNotStallThePasses) {
  const View<int> y("y", 100);
  parallel_for("arms", 100, [&](Index i) {
    Index k = i;
    for (int step = 0; step < 40; ++step) k = k + k - k;
    if_(i < 50, [&] { y(k) = 1; }, [&] { y(k) = 2; });
  });
  EXPECT_EQ(sum_of(y).get(), 150);
}

TEST(Segments, AStoreInEachArmIsNotMovedPastAReadOfIt) {
  const View<double> x = iota("x", 100), y("y", 100), z("z", 100);
  parallel_for("arms", 100, [&](Index i) {
    const auto then = [&] {
      y(i) = 1;
      z(i) = y(i) + 1;
      y(i) += 4;
    };
    if_(x(i) > 49, then, [&] { if_(x(i) > 9, [&] { y(i) = 2; }, [&] { y(i) = 3; }); });
  });
  EXPECT_EQ(sum_of(y).get(), 50 * 5 + 40 * 2 + 10 * 3);
  EXPECT_EQ(sum_of(z).get(), 50 * 2);
}

}  // namespace
