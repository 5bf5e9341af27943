// Wrong answers that other fusing systems have given, each named for where it was seen.
#include <cmath>
#include <thread>

#include "helpers.hpp"

namespace {

Scalar<double> max_of(const View<double>& x) {
  return parallel_reduce("max", x.size(), Max<double>{},
                         [=](Index i, auto& m) { m = max(m, x(i)); });
}

Scalar<double> min_of(const View<double>& x) {
  return parallel_reduce("min", x.size(), Min<double>{},
                         [=](Index i, auto& m) { m = min(m, x(i)); });
}

TEST(PyKokkos, AReadOfTheNextElementIsNotFused) {
  const View<double> a("a", 5), b("b", 4);
  run_expecting(2, 2, 0, [&] {
    parallel_for("write", 4, [=](Index i) { a(i) = i + 1; });
    parallel_for("read", 4, [=](Index i) { b(i) = a(i + 1); });
  });
  EXPECT_THAT(contents(b), ElementsAre(2, 3, 4, 0));
}

TEST(PyKokkos, AConstantIndexIsNotFused) {
  const View<double> a("a", 4), b("b", 4);
  run_expecting(2, 2, 0, [&] {
    parallel_for("write", 4, [=](Index i) { a(i) = i + 1; });
    parallel_for("read", 4, [=](Index i) { b(i) = a(3); });
  });
  EXPECT_THAT(contents(b), Each(4));
}

TEST(PyKokkos, AGatherSeesAllOfTheScatterBeforeIt) {
  const View<int> c = view_of<int>("c", {1, 1, 2, 2});
  const View<double> a("a", 4), b("b", 4);
  run_expecting(2, 2, 0, [&] {
    parallel_for("scatter", 4, [=](Index i) { if_(i % 2 == 1, [&] { a(c(i)) = i; }); });
    parallel_for("gather", 4, [=](Index i) { b(i) = a(c(i)); });
  });
  EXPECT_THAT(contents(b), ElementsAre(1, 1, 3, 3));
}

TEST(PyKokkos, SubviewsOfOneBaseAreTestedForOverlap) {
  for (const int offset : {0, 1, 4}) {
    const View<double> base("base", 8), b("b", 4);
    const auto written = base.slice(0, 4), read = base.slice(offset, offset + 4);
    run_expecting(2, offset == 1 ? 2 : 1, 0, [&] {
      parallel_for("write", 4, [=](Index i) { written(i) = i + 1; });
      parallel_for("read", 4, [=](Index i) { b(i) = read(i); });
    });
    EXPECT_EQ(contents(b), contents(read));
  }
}

TEST(PyKokkos, LookingAtAWriteRunsTheEarlierReadFirst) {
  const View<double> a = view_of("a", {1, 2, 3, 4}), b("b", 4);
  parallel_for("copy", 4, [=](Index i) { b(i) = a(i); });
  parallel_for("clear", 4, [=](Index i) { a(i) = 0; });
  EXPECT_THAT(contents(a), Each(0));
  EXPECT_THAT(contents(b), ElementsAre(1, 2, 3, 4));
}

TEST(PyKokkos, AnIndexArrayCountsAsARead) {
  const View<int> index("index", 4);
  const View<double> data = iota("data", 4), b("b", 4);
  run_expecting(2, 2, 0, [&] {
    parallel_for("index", 4, [=](Index i) { index(i) = i; });
    parallel_for("gather", 4, [=](Index i) { b(i) = data(index(3 - i)); });
  });
  EXPECT_THAT(contents(b), ElementsAre(3, 2, 1, 0));
}

TEST(PyKokkos, MemoryWrappedAsTwoTypesStillAliases) {
  std::vector<std::uint32_t> memory(4);
  const auto words = View<std::uint32_t>::wrap(memory.data(), 4);
  const auto bytes = View<std::uint8_t>::wrap(reinterpret_cast<std::uint8_t*>(memory.data()), 16);
  const View<int> b("b", 4);
  run_expecting(2, 2, 0, [&] {
    parallel_for("words", 4, [=](Index i) { words(i) = 0x01010101 * (i + 1); });
    parallel_for("bytes", 4, [=](Index i) { b(i) = bytes(i + 6); });
  });
  EXPECT_THAT(contents(b), ElementsAre(2, 2, 3, 3));
}

TEST(Numba, Issue9139AMaxIsNotFusedWithItsUse) {
  const View<double> a = view_of("a", {0, 1.5, 3});
  run_expecting(2, 2, 0, [&] {
    const Scalar<double> top = max_of(a);
    parallel_for("divide", 3, [=](Index i) { a(i) /= top(); });
  });
  EXPECT_THAT(contents(a), ElementsAre(0, 0.5, 1));
}

TEST(Numba, Issue8515AReadOfThePreviousElement) {
  const View<double> c("c", 15), d("d", 14);
  run_expecting(2, 2, 0, [&] {
    parallel_for("fill", Range(1, 15), [=](Index i) { c(i) = i; });
    parallel_for("difference", Range(1, 15), [=](Index i) { d(i - 1) = c(i) - c(i - 1); });
  });
  EXPECT_THAT(contents(d), Each(1));
}

TEST(Numba, Issue6920AnUpdateInAHelperIsKept) {
  const auto add_to = [](Val<int>& cell, const Index& amount) { cell += amount; };
  const View<int> cell("cell", 1);
  parallel_for("helper", 1, [=](Index) {
    for (const Index k : serial(0, 10)) add_to(cell(0), k);
  });
  EXPECT_EQ(sum_of(cell).get(), 45);
}

TEST(Numba, Issue5942AnUpdateFollowsARowCopy) {
  const View<int, 2> g("g", 3, 2), h("h", 3, 2);
  run_expecting(3, 1, 0, [&] {
    parallel_for("rows", 3, [=](Index i) {
      for (const Index j : serial(0, 2)) g(i, j) = i;
    });
    parallel_for("copy", 3, [=](Index i) {
      for (const Index j : serial(0, 2)) h(i, j) = g(i, j);
    });
    parallel_for("bump", 3, [=](Index i) { h(i, 0) += 1; });
  });
  EXPECT_THAT(contents(h), ElementsAre(1, 0, 2, 1, 3, 2));
}

TEST(Taichi, Issue2024TheTemporaryHoldingASum) {
  const View<double> x = iota("x", 10);
  Scalar<double> sum, mean;
  run_expecting(3, 1, 1, [&] {
    sum = sum_of(x);
    const View<double> y("y", 10);
    parallel_for("square", 10, [=](Index i) { y(i) = x(i) + x(i) * x(i); });
    mean = sum_of(y) / 10;
  });
  EXPECT_EQ(sum.get(), 45);
  EXPECT_EQ(mean.get(), 33);
}

TEST(Taichi, Issue7735MaxOfNegatives) { EXPECT_EQ(max_of(view_of("x", {-3, -1, -2})).get(), -1); }

TEST(Taichi, Issue5148MinOfSixteenOnes) {
  const View<double> x("x", 16);
  parallel_for("ones", 16, [=](Index i) { x(i) = 1; });
  EXPECT_EQ(min_of(x).get(), 1);
}

TEST(Kokkos, Issue175AnEmptySumOverwritesItsResult) {
  const Variable<double> result("result", 7);
  result.set(sum_of(View<double>("nothing", 0)));
  EXPECT_EQ(result.get(), 0);
}

TEST(Kokkos, Pr8244MinOfInfinities) {
  const View<double> x("x", 10);
  parallel_for("infinite", 10, [=](Index i) { x(i) = INFINITY; });
  EXPECT_EQ(min_of(x).get(), INFINITY);
}

TEST(Kokkos, Issue9271SiblingReductionsKeepApart) {
  Scalar<int> first, second;
  run_expecting(2, 2, 0, [&] {
    first = parallel_reduce("count", Range(1, 1001), Sum<int>{}, [](Index i, auto& s) { s += i; });
    second = parallel_reduce("ones", 1000, Sum<int>{}, [](Index, auto& s) { s += 1; });
  });
  EXPECT_EQ(first.get(), 500500);
  EXPECT_EQ(second.get(), 1000);
}

TEST(Kokkos, Issue9291ManyHostThreadsAtOnce) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 1; t <= 4; ++t) {
    threads.emplace_back([t] {
      const View<int> x("x", 30000);
      for (int round = 1; round <= 10; ++round) {
        parallel_for("add", x.size(), [=](Index i) { x(i) += t; });
        EXPECT_EQ(sum_of(x).get(), 30000 * t * round);
      }
    });
  }
}

TEST(Warp, Issue135AChangedNumberIsNeverStale) {
  const View<int> d("d", 10);
  for (const auto& [limit, expected] : {std::pair{5, 15}, {10, 45}, {2, 3}, {5, 15}}) {
    parallel_for("mask", 10, [d, limit = limit](Index i) { d(i) = select(i <= limit, i, 0); });
    EXPECT_EQ(sum_of(d).get(), expected);
  }
}

TEST(Warp, Issue1383ArgumentsOfMixedWidths) {
  const View<double> out("out", 1);
  for (const int scale : {1, 2, 3}) {
    const Variable<float> single("single", scale);
    const Variable<std::int16_t> narrow("narrow", 5 * scale);
    const auto body = [&] {
      parallel_for("sum", 1, [=](Index i) {
        out(i) =
            single() + Val<float>(2 * scale) + Val<std::int8_t>(3 * scale) + 4.0 * scale + narrow();
      });
    };
    body();
    EXPECT_EQ(out.host()(0), 15 * scale);
    out.host()(0) = 0;
    run_expecting(1, 1, 0, body);
    EXPECT_EQ(out.host()(0), 15 * scale);
  }
}

TEST(DrJit, Issue498ALengthIsNeverStale) {
  for (const int n : {2, 3}) {
    const View<double> y = iota("y", n);
    parallel_for("zero", n, [=](Index i) { y(i) = 0 * y(i); });
    EXPECT_EQ(contents(y), std::vector<double>(n));
  }
}

}  // namespace
