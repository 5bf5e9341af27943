#include <cmath>

#include "helpers.hpp"

namespace {

TEST(Reduction, AnEmptyRangeGivesTheIdentity) {
  const auto [sum, product, least, greatest, top] = parallel_reduce(
      "none", 0, std::tuple{Sum<double>{}, Prod<int>{}, Min<float>{}, Max<double>{}, Max<int>{}},
      [](Index i, auto& s, auto& p, auto& lo, auto& hi, auto& t) {
        s += i;
        p *= i;
        lo = min(lo, i);
        hi = max(hi, i);
        t = max(t, i);
      });
  EXPECT_EQ(sum.get(), 0);
  EXPECT_EQ(product.get(), 1);
  EXPECT_EQ(least.get(), INFINITY);
  EXPECT_EQ(greatest.get(), -INFINITY);
  EXPECT_EQ(top.get(), INT32_MIN);
}

TEST(Reduction, CountsEveryIterationAtAwkwardSizes) {
  for (const std::int64_t n : {1, 2, 15, 16, 17, 127, 128, 129, 8191, 8193, 100003}) {
    EXPECT_EQ(sum_of(iota<std::int64_t>("x", n)).get(), n * (n - 1) / 2) << n;
  }
}

TEST(Reduction, OverSeveralDimensions) {
  const auto total =
      parallel_reduce("grid", MDRange<3>({1, -2, 5}, {8, 9, 305}), Sum<std::int64_t>{},
                      [](Index i, Index j, Index k, auto&& sum) { sum += i * j * k; });
  EXPECT_EQ(total.get(), 28 * 33 * 46350);
}

TEST(Reduction, SmallTypesWrapAndBoolsAreLogical) {
  const auto [bytes, any, all] =
      parallel_reduce("small", 1000, std::tuple{Sum<std::uint8_t>{}, Max<bool>{}, Prod<bool>{}},
                      [](Index i, auto& count, auto& some, auto& every) {
                        count += 1;
                        if_(i == 777, [&] { some = true; });
                        every *= i != 5;
                      });
  EXPECT_EQ(bytes.get(), 1000 % 256);
  EXPECT_TRUE(any.get());
  EXPECT_FALSE(all.get());
}

// Stored results depend on this order, so it is written out here a second time.
template <class Term>
float documented_sum(int rows, int columns, const Term& term) {
  std::vector<float> level;
  for (int i = 0; i < rows; ++i) {
    for (int start = 0; start < columns; start += 128) {
      std::vector<float> lanes(16);
      for (int k = start; k < std::min(columns, start + 128); ++k) lanes[k % 16] += term(i, k);
      for (int half = 8; half > 0; half /= 2) {
        for (int j = 0; j < half; ++j) lanes[j] += lanes[j + half];
      }
      level.push_back(lanes[0]);
    }
  }
  for (std::size_t step = 1; step < level.size(); step *= 2) {
    for (std::size_t k = 0; k + step < level.size(); k += 2 * step) level[k] += level[k + step];
  }
  return level[0];
}

TEST(Reduction, AddsInTheDocumentedOrder) {
  constexpr int n = 70001;
  const View<float> x("x", n);
  const auto host = x.host();
  for (int k = 0; k < n; ++k) host(k) = std::sin(static_cast<float>(k)) * 1000;

  const float wanted = documented_sum(1, n - 3, [&](int, int k) { return host(k + 3); });
  const auto sum =
      parallel_reduce("sum", Range(3, n), Sum<float>{}, [=](Index i, auto& s) { s += x(i); });
  EXPECT_EQ(sum.get(), wanted);
}

TEST(Reduction, ShortRowsKeepThatOrder) {
  constexpr int rows = 77;
  const View<float, 2> x("x", rows, 17);
  parallel_for("fill", MDRange<2>({0, 0}, {rows, 17}),
               [=](Index i, Index j) { x(i, j) = 1e3 / (1 + i + 7 * j); });
  for (const int width : {1, 2, 3, 4, 5, 8, 9, 13, 16, 17}) {
    const float wanted = documented_sum(rows, width, x.host_read());
    const auto sum = parallel_reduce("sum", MDRange<2>({0, 0}, {rows, width}), Sum<float>{},
                                     [=](Index i, Index j, auto& s) { s += x(i, j); });
    EXPECT_EQ(sum.get(), wanted) << width;
  }
}

TEST(Reduction, AnExtremeThatIsZeroHasTheSignThatTheDocumentedOrderGives) {
  constexpr std::int64_t n = 100'003;
  const View<float> x("x", n);
  // Each has two zeros: the one that wins, and one of the other sign.
  for (const auto& [winner, loser] :
       {std::pair(133, 640), {16, 1}, {5, 5 + 128}, {900, 90'000}, {70'001, 70'144}}) {
    for (const float zero : {0.0F, -0.0F}) {
      std::ranges::fill(x.host(), 2.0F);
      x.host()(40) = NAN;
      x.host()(winner) = zero;
      x.host()(loser) = -zero;
      const auto [least, most] =
          parallel_reduce("extremes", n, std::tuple{Min<float>{}, Max<float>{}},
                          [=](Index i, Val<float>& low, Val<float>& high) {
                            low = min(low, x(i));
                            high = max(high, -x(i));
                          });
      EXPECT_EQ(least.get(), 0);
      EXPECT_EQ(std::signbit(least.get()), std::signbit(zero)) << winner;
      EXPECT_NE(std::signbit(most.get()), std::signbit(zero)) << winner;
    }
  }
}

TEST(Reduction, KeepsItsBitsWhileShortWorkIsTriedOnOneThread) {
  const View<double> x = iota("x", 6000);
  Scalar<double> sum;
  const Graph graph = capture([&] {
    sum = parallel_reduce("roots", x.size(), Sum<double>{},
                          [&](Index i, auto& s) { s += sqrt(x(i)); });
  });
  graph.launch();
  const double first = sum.get();
  for (int launch = 0; launch < 200; ++launch) {
    graph.launch();
    ASSERT_EQ(sum.get(), first) << launch;
  }
}

}  // namespace
