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
