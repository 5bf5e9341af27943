// Ranges that Scalars bound, and sorting.
#include <limits>

#include "helpers.hpp"

namespace {

TEST(Counted, EachLaunchReadsTheCountAgain) {
  constexpr int n = 50'000;
  const View<double> x = iota("x", n);
  const Variable<int> count("count");
  Scalar<double> sum, total;
  const Graph graph = run_expecting(3, 2, 0, [&] {
    const View<double> twice("twice", n);
    parallel_for("twice", count, [=](Index i) { twice(i) = 2 * x(i); });
    sum = parallel_reduce("sum", count, Sum<double>{}, [=](Index i, auto& s) { s += twice(i); });
    total =
        parallel_scan("scan", count, Sum<double>{}, [=](Index i, auto& s, bool) { s += twice(i); });
  });
  for (const int end : {n, 3, -5, 0, 20'001}) {
    count.set(end);
    graph.launch();
    EXPECT_EQ(sum.get(), end > 0 ? double(end) * (end - 1) : 0);
    EXPECT_EQ(total.get(), sum.get());
  }
}

TEST(Counted, WhatLiesPastTheEndIsLeftAlone) {
  const View<int, 2> x("x", 4, 2);
  fill(x, 9);
  const Scalar<std::uint8_t> one = 1, three = 3;
  parallel_for("rows", MDRange<2>({one, 0}, {three, 2}), [=](Index i, Index j) { x(i, j) = i; });
  parallel_for("tail", Range(three, 4), [=](Index i) { x(i, 0) = 0; });
  parallel_for("head", one, [=](Index i) { x(i, 1) = 0; });
  EXPECT_THAT(contents(x), ElementsAre(9, 0, 1, 1, 2, 2, 0, 9));
}

TEST(Counted, ACountPastAViewIsAnError) {
  const View<double> x("x", 10), none("none", 0);
  parallel_for("over", Scalar<int>(10), [=](Index i) { x(i + 1) = 1; });
  EXPECT_THAT(error_of([] { fence(); }),
              AllOf(HasSubstr("\"over\""), HasSubstr("ends at 10, but past 9")));
  EXPECT_THAT(error_of([&] { contents(x); }), HasSubstr("holds no result"));
  parallel_for("nothing", Scalar<int>(0), [=](Index i) { none(i) = 1; });
  fence();
  EXPECT_THAT(error_of([] { MDRange<2>({0, 0}, {1, Scalar<int>(1)}); }),
              HasSubstr("but the first"));
  EXPECT_THAT(error_of([] { parallel_for("empty", Scalar<int>(), [](Index) {}); }),
              HasSubstr("empty"));
}

TEST(Sort, IsStableOnEveryThreadCount) {
  constexpr int n = 70'000;
  const View<int> keys("keys", n), from = iota<int>("from", n);
  parallel_for("keys", n, [=](Index i) { keys(i) = i * 7919 % 1000 * 1000 - 400'000; });
  std::vector<int> expected = contents(from);
  std::ranges::stable_sort(expected, {}, [all = contents(keys)](int i) -> int { return all[i]; });
  sort_by_key(keys, from);
  EXPECT_TRUE(contents(from) == expected);
  EXPECT_TRUE(std::ranges::is_sorted(contents(keys)));
}

TEST(Sort, FloatsRowsAndStrides) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const View<double> all = view_of("all", {0.0, 0, std::nan(""), 1, -0.0, 2, -infinity, 3, -2, 4});
  const View<double> keys = subview(all, Strided(0, 10, 2));
  const View<int, 2> rows("rows", ColumnMajor{}, 5, 2);
  parallel_for("rows", 5, [=](Index i) { rows(i, 1) = i; });
  sort_by_key(keys, subview(all, Strided(1, 10, 2)), rows);
  EXPECT_THAT(contents(all), ElementsAre(-infinity, 3, -2, 4, 0, 0, 0, 2, testing::IsNan(), 1));
  EXPECT_THAT(contents(subview(rows, All{}, 1)), ElementsAre(3, 4, 0, 2, 1));
  EXPECT_THAT(error_of([&] { sort_by_key(keys, all); }), HasSubstr("5 keys"));
  EXPECT_THAT(error_of([&] { sort_by_key(keys, keys); }), HasSubstr("overlap"));
}

TEST(Counted, ALoopMayChangeItsOwnBounds) {
  const View<int> x("x", 100);
  const Variable<int> lo("lo", 10), hi("hi", 60);
  parallel_for("move on", Range(lo, hi), [=](Index i) {
    x(i) += 1;
    atomic_add(lo, 1);
    atomic_sub(hi, 1);
  });
  EXPECT_THAT(contents(x.slice(10, 60)), Each(1));
  EXPECT_EQ(sum_of(x).get(), 50);
}

}  // namespace
