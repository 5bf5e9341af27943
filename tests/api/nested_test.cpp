// Inner loops, and what belongs to one iteration.
#include "helpers.hpp"

namespace {

TEST(Nested, RowsOfEveryLengthGiveTheirDotProducts) {
  constexpr int n = 40;
  const View<double> x = iota("x", n), y("y", n);
  const Graph graph = capture([&] {
    parallel_for("rows", n, [=](Index i) {
      y(i) = parallel_reduce(inner(2, i), Sum<double>{},
                             [&](Index k, Val<double>& sum) { sum += x(k) * i; });
    });
  });
  graph.launch();
  for (int i = 0; i < n; ++i) EXPECT_EQ(y.host()(i), i > 2 ? i * (i * (i - 1) / 2 - 1) : 0);
  EXPECT_THAT(graph.explain(), HasSubstr("along its inner loops"));
}

TEST(Nested, ThreeLevelsWithSharedScratchAndSeveralReducers) {
  const View<int, 2> out("out", 3, 11);
  const Scalar<int> total = parallel_reduce("teams", 3, Sum<int>{}, [=](Index team, auto& all) {
    Local<int, 11> scratch;
    parallel_for(inner(0, 11), [&](Index k) { scratch(k) = k + team; });
    all += parallel_reduce("threads", inner(0, 11), Sum<int>{}, [&](Index j, auto& sum) {
      const auto [count, best] = parallel_reduce(
          inner(0, 11), std::tuple{Sum<int>{}, MaxLoc<int>{}}, [&](Index k, auto& c, auto& m) {
            continue_if(k > j);
            c += 1;
            m = max(m, {scratch(k) % 4, k});
          });
      out(team, j) = best.loc;
      sum += count;
    });
  });
  EXPECT_EQ(total.get(), 3 * 66);
  EXPECT_THAT(contents(subview(out, 1, Range(0, 5))), ElementsAre(0, 1, 2, 2, 2));
}

TEST(Nested, OnePassMayStoreWhatTheIterationThenReads) {
  const View<int> found("found", 20), twice("twice", 20);
  const Variable<int> visits("visits");
  parallel_for("search", 20, [=](Index i) {
    found(i) = -1;
    parallel_for(inner(0, 13), [&](Index k) {
      atomic_add(visits, 1);
      if_(k == i, [&] { found(i) = k; });
    });
    atomic_add(visits, 100);
    twice(i) = 2 * found(i);
  });
  EXPECT_EQ(sum_of(twice).get(), 2 * (78 - 7));
  EXPECT_EQ(visits.get(), 20 * 113);
}

TEST(Nested, MisuseIsNamed) {
  const auto refusal = [](auto body) { return error_of([&] { parallel_for("outer", 2, body); }); };
  EXPECT_THAT(refusal([](Index i) { parallel_for(inner(0, 3), [&](Index k) { i += k; }); }),
              HasSubstr("its passes would race"));
  EXPECT_THAT(refusal([](Index) { parallel_for(inner(0, 3), [](Index k) { break_if(k > 1); }); }),
              HasSubstr("break_if is not inside"));
  EXPECT_THAT(refusal([](Index) {
                parallel_reduce(inner(0, 3), Sum<int>{}, [](Index k, auto& sum) { sum = k; });
              }),
              HasSubstr("sum += value"));
  EXPECT_THAT(refusal([](Index) {
                parallel_reduce(inner(0, 3), Sum<int>{}, [](Index, auto& sum) {
                  auto copy = sum;
                  copy += 1;
                });
              }),
              HasSubstr("never changed"));
  EXPECT_THAT(refusal([](Index) { Local<int, 2, 3>()(0, 4) = 1; }),
              HasSubstr("index 4 is out of bounds"));
  EXPECT_THAT(refusal([](Index) { parallel_for("plain", 3, [](Index) {}); }),
              HasSubstr("inner(lo, hi)"));
  EXPECT_THAT(error_of([] { parallel_for(inner(0, 3), [](Index) {}); }),
              HasSubstr("only inside a loop body"));
}

TEST(Locals, EachIterationSortsItsOwn) {
  const View<int> median("median", 50);
  parallel_for("median", 50, [=](Index i) {
    Local<int, 5> a{i + 4, i, i - 9, i + 1, i + 30};
    const Local<int, 5> before = a;
    for (Index k : serial(1, 5)) {
      Index j = k;
      while_([&] { return and_then(j > 0, [&] { return a(j - 1) > a(j); }); },
             [&] {
               std::swap(a(j - 1), a(j));
               --j;
             });
    }
    median(i) = a[2] - before[1];
  });
  EXPECT_THAT(contents(median), Each(1));
}

TEST(Locals, StartAtZeroOnEachPassInAnyDimensions) {
  EXPECT_EQ(traced([] {
              Val<double> sum;
              for (Index k : serial(0, 3)) {
                Local<double, 3, 4> a;
                a(k, 3) += 1;
                a(0, k) += 10;
                sum += a(0, 3) + a(0, 0) + a(k, 3);
              }
              return sum;
            }),
            14);
  EXPECT_THAT(error_of([] { traced([] { return Val<int>(Local<int, 2>()(2)); }); }),
              HasSubstr("index 2 is out of bounds"));
}

TEST(Locals, StructsOfValsAreValues) {
  struct Point {
    Val<double> x, y;
    Point operator+(const Point& other) const { return {x + other.x, y + other.y}; }
  };
  EXPECT_EQ(traced([] {
              Point a{1, 2};
              const Point b = a;
              for (Index k : serial(0, 3)) if_(k > 0, [&] { a = a + b; });
              return a.x * 10 + a.y + b.y;
            }),
            38);
}

TEST(Locals, FusionDoesNotPileThemOnTheStack) {
  const View<double> x("x", 16);
  const Graph graph = capture([&] {
    for (int k = 0; k < 70; ++k) {
      parallel_for("large", 16, [=](Index i) {
        Local<double, 2048> a;
        a(i) = 1;
        x(i) += a(i * i / max(i, 1));
      });
    }
  });
  graph.launch();
  EXPECT_GE(graph.stats().kernels, 35);
  EXPECT_THAT(contents(x), Each(70));
}

TEST(Nested, ATeamKeepsAHistogramOfItsOwnRow) {
  const View<int, 3> data("data", 2, 4, 30);
  const View<int, 2> counts("counts", 4, 3);
  parallel_for("set", MDRange<2>({0, 0}, {4, 30}),
               [=](Index i, Index j) { data(1, i, j) = select(j < 5 * i, 0, 2); });
  parallel_for("teams", 4, [=](Index i) {
    const auto row = subview(data, 1, i, Range(1, 30));
    Local<int, 3> bins;
    parallel_for(inner(row.extent(0)), [&](Index j) { atomic_add(&bins(row(j)), 1); });
    for (int b = 0; b < 3; ++b) subview(counts, i, All{})(b) = bins(b);
  });
  EXPECT_THAT(contents(counts), ElementsAre(0, 0, 29, 4, 0, 25, 9, 0, 20, 14, 0, 15));
}

TEST(Locals, MayBeLeftUninitialised) {
  EXPECT_EQ(traced([] {
              Local<int, 4000> a{Uninitialised{}};
              for (Index k : serial(0, 5)) a(k) = k * k;
              return a(a(2));
            }),
            16);
}

TEST(Checked, PassesThatRace) {
  const auto refusal = [](auto body) {
    parallel_for("outer", independent(2), body);
    return error_of([] { fence(); });
  };
  EXPECT_THAT(refusal([y = View<int>("y", 2)](Index i) {
                parallel_for(inner(9), [&](Index) { y(i) += 1; });
              }),
              HasSubstr("inner loop race on \"y\""));
  EXPECT_THAT(refusal([y = View<int>("y", 2)](Index i) {
                Local<int, 4> a;
                parallel_for(inner(9), [&](Index k) { a(k % 4) += 1; });
                y(i) = a(i);
              }),
              HasSubstr("race on a Local"));
}

}  // namespace
