
#include "helpers.hpp"

namespace {

using Grid = View<double, 2>;

class Pipeline : public testing::Test {
 protected:
  static constexpr std::int64_t n = 600;

  void SetUp() override {
    if (!optimising()) GTEST_SKIP() << "only the CPU's passes make tiles";
  }

  /// Checks that `body`, cut into many tiles, leaves in `x` and `y` what it does unpipelined.
  template <class Body>
  Graph checked(Body body) {
    const auto result_of = [&](const Graph& graph) {
      parallel_for("start", n, [&](Index i) {
        x(i) = i * i % 17;
        y(i) = i % 5;
      });
      graph.launch();
      return std::pair(contents(x), contents(y));
    };
    const Graph plain = capture(body, {.pipeline = false});
    EXPECT_EQ(plain.stats().programmatic_edges, 0);
    const Graph graph = capture(body);
    EXPECT_EQ(result_of(graph), result_of(plain));
    graph.configure("rows=16 bands=3");
    EXPECT_EQ(result_of(graph), result_of(plain));
    return graph;
  }

  static void smooth(const char* label, const View<double>& to, const View<double>& from) {
    parallel_for(label, Range(1, n - 1), [=](Index i) { to(i) = (from(i - 1) + from(i + 1)) / 2; });
  }

  View<double> x{"x", n};
  View<double> y{"y", n};
};

TEST_F(Pipeline, ReadAfterWrite) {
  const Graph graph = checked([&] {
    smooth("a", y, x);
    smooth("b", x, y);
    smooth("c", y, x);
  });
  EXPECT_THAT(edges_of(graph), ElementsAre("a ~> b", "b ~> c"));
  EXPECT_EQ(graph.stats().programmatic_edges, 2);
  EXPECT_EQ(graph.stats().kernels, 3);
  EXPECT_THAT(graph.explain(), HasSubstr("pipeline, in 3 bands"));
}

TEST_F(Pipeline, WriteAfterRead) {
  EXPECT_THAT(edges_of(checked([&] {
                smooth("a", y, x);
                parallel_for("b", n, [&](Index i) { x(i) = i; });
              })),
              ElementsAre("a ~> b"));
}

// A step of one row is then also a step of two columns, as in a loop that restricts a grid.
TEST_F(Pipeline, RowsOfTwoElementsAreEachRunOnce) {
  const Grid pairs("pairs", n, 2);
  const Grid sums("sums", n, 2);
  const Graph graph = checked([&] {
    parallel_for("a", n, [&](Index i) {
      pairs(i, 0) = x(i);
      pairs(i, 1) = y(i);
      x(i) += 1;
    });
    parallel_for("b", MDRange<2>({1, 0}, {n - 1, 2}),
                 [&](Index i, Index k) { sums(i, k) = pairs(i - 1, k) + pairs(i + 1, k); });
    parallel_for("c", Range(2, n - 2), [&](Index i) { y(i) += sums(i - 1, 0) * sums(i + 1, 1); });
  });
  EXPECT_GT(graph.stats().programmatic_edges, 0);
}

TEST_F(Pipeline, ShiftedAndSmallerRanges) {
  EXPECT_THAT(edges_of(checked([&] {
                smooth("a", y, x);
                parallel_for("b", n - 90,
                             [&, part = x.slice(40, n)](Index i) { part(i) = y(i + 70); });
              })),
              ElementsAre("a ~> b"));
}

TEST_F(Pipeline, IndicesClampedAtTheEdges) {
  const auto step = [](const char* label, const View<double>& to, const View<double>& from) {
    parallel_for(label, n, [=](Index i) {
      to(i) = from(max(i - 2, 0)) - from(min(i + 1, n - 1)) + from(clamp(i + 3, 5, n - 9));
    });
  };
  EXPECT_THAT(edges_of(checked([&] {
                step("a", y, x);
                step("b", x, y);
              })),
              ElementsAre("a ~> b"));
}

TEST_F(Pipeline, UnboundedDistancesKeepAFullEdge) {
  const auto after_smoothing = [&](auto index) {
    return checked([&] {
      smooth("a", y, x);
      parallel_for("b", n, [&](Index i) { x(i) = y(index(i)); });
    });
  };
  const Graph reversed = after_smoothing([](Index i) { return n - 1 - i; });
  EXPECT_THAT(edges_of(reversed), ElementsAre("a -> b"));
  EXPECT_THAT(reversed.explain(), HasSubstr("not within a bounded distance"));
  EXPECT_THAT(edges_of(after_smoothing([](Index i) { return i * 7 % n; })), ElementsAre("a -> b"));
}

TEST_F(Pipeline, AReductionMayEndTheChain) {
  const Graph graph = checked([&] {
    smooth("a", y, x);
    const Scalar<double> total = parallel_reduce("b", Range(1, n), Sum<double>{},
                                                 [&](Index i, auto& sum) { sum += y(i - 1) / 3; });
    parallel_for("c", n, [&](Index i) { x(i) = total(); });
  });
  EXPECT_THAT(edges_of(graph), ElementsAre("a ~> b", "b -> c"));
}

TEST_F(Pipeline, AcrossAnyNumberOfPassesWithBoundaryLoops) {
  const Variable<double> time("time"), dt("dt", 0.5);
  for (const int passes : {2, 3, 37, 100}) {
    time.set(0);
    const Graph graph = checked([&] {
      repeat(passes, [&] {
        const Scalar<double> edge = dt * 4;
        smooth("sweep", y, x);
        parallel_for("edges", 1, [&](Index) {
          y(0) = y(1);
          y(n - 1) = edge();
        });
        rotate(x, y);
        time += dt;
      });
    });
    EXPECT_THAT(edges_of(graph),
                ElementsAre("sweep ~> edges", "edges ~> rotate", "rotate ~> sweep'"));
    EXPECT_EQ(time.get(), 4 * passes * 0.5);
  }
}

TEST_F(Pipeline, AcrossPassesThatEachReadTheirOwnTime) {
  const Graph graph = checked([&] {
    const Variable<double> time("time");
    repeat(5, [&] {
      parallel_for("a", Range(1, n), [&](Index i) { y(i) = x(i - 1) + time(); });
      smooth("b", x, y);
      time += 1;
    });
  });
  EXPECT_THAT(edges_of(graph), ElementsAre("a ~> b", "b ~> a'"));
}

TEST_F(Pipeline, AcrossPassesThatEachLeaveAReduction) {
  const View<double> history("history", 5);
  const Graph graph = checked([&] {
    const Variable<int> pass("pass");
    repeat(5, [&] {
      smooth("a", y, x);
      smooth("b", x, y);
      const Scalar<double> total =
          parallel_reduce("sum", Range(20, n - 20), Sum<double>{},
                          [&](Index i, Val<double>& sum) { sum += x(i - 9); });
      parallel_for("note", 1, [&](Index) { history(pass()) = total(); });
      pass += 1;
    });
  });
  EXPECT_THAT(graph.explain(), HasSubstr("5 passes at a time"));
  EXPECT_NE(history.host()(3), history.host()(4));
}

TEST_F(Pipeline, NotAcrossPassesThatNeedTheLastOnesResult) {
  const Graph graph = checked([&] {
    const Variable<double> mean("mean");
    repeat(5, [&] {
      parallel_for("a", Range(1, n), [&](Index i) { y(i) = x(i - 1) - mean(); });
      smooth("b", x, y);
      mean.set(parallel_reduce("sum", n, Sum<double>{},
                               [&](Index i, Val<double>& sum) { sum += x(i) / n; }));
    });
  });
  EXPECT_THAT(graph.explain(),
              HasSubstr("passes are not pipelined: it needs the result of \"mean\""));
}

TEST_F(Pipeline, ATemporaryRollsAndNeedsNoZeroFill) {
  constexpr int columns = 20;
  const Grid from = Grid::wrap(x.pin().data(), n / columns, columns),
             to = Grid::wrap(y.pin().data(), n / columns, columns);
  const auto blur = [&](int last_column) {
    return checked([&] {
      const Grid across("across", n / columns, columns);
      parallel_for("a", MDRange<2>({0, 1}, {n / columns, columns - 1}),
                   [&](Index i, Index j) { across(i, j) = sin(from(i, j - 1) + from(i, j + 1)); });
      parallel_for("b", MDRange<2>({1, 1}, {n / columns - 1, last_column}),
                   [&](Index i, Index j) { to(i, j) = across(i - 1, j) + across(i + 1, j); });
    });
  };
  EXPECT_EQ(blur(columns - 1).explain().find("\"across\" is kept in a rolling window") !=
                std::string::npos,
            fusing());
  EXPECT_THAT(edges_of(blur(columns)), ElementsAre("zero-fill across -> a", "a ~> b"));
}

TEST(Large, HeatInThreeDimensionsIsCutForTheCacheByDefault) {
  constexpr std::int64_t side = 130;
  const auto run = [](bool pipeline) {
    const View<double, 3> u("u", side, side, side), v("v", side, side, side);
    parallel_for("start", MDRange<3>({0, 0, 0}, {side, side, side}),
                 [=](Index i, Index j, Index k) { u(i, j, k) = (i * j + k) % 11; });
    const Graph graph = capture(
        [&] {
          repeat(7, [&] {
            parallel_for("sweep", MDRange<3>({1, 1, 1}, {side - 1, side - 1, side - 1}),
                         [=](Index i, Index j, Index k) {
                           v(i, j, k) =
                               0.3 * (u(i - 1, j, k + 1) + u(i + 1, j - 1, k) + u(i, j + 1, k - 1));
                         });
            rotate(u, v);
          });
        },
        {.pipeline = pipeline});
    EXPECT_EQ(graph.explain().find("passes at a time, in") != std::string::npos,
              pipeline && optimising());
    graph.launch();
    return contents(u);
  };
  EXPECT_TRUE(run(true) == run(false));
}

TEST(Shapes, AKernelOfAnotherShapeGoesAheadOfTheChain) {
  constexpr std::int64_t n = 1 << 22;
  const View<double> u("u", n), v("v", n);
  const Grid wide("wide", 16, 8192);
  const Graph graph = capture([&] {
    parallel_for("a", Range(1, n), [=](Index i) { v(i) = u(i - 1); });
    parallel_for("wide", MDRange<2>({0, 0}, {16, 8192}), [=](Index i, Index j) { wide(i, j) = 1; });
    parallel_for("b", Range(1, n), [=](Index i) { u(i) = v(i - 1); });
  });
  EXPECT_EQ(graph.nodes()[0].labels[0], optimising() ? "wide" : "a");
  EXPECT_EQ(graph.stats().programmatic_edges, optimising() || gpu_joins_kernels() ? 1 : 0);
}

TEST(Shapes, ComponentsAsTheFirstIndexAdvanceTogether) {
  const View<double, 3> u("u", 3, 400, 400), v("v", 3, 400, 400);
  const MDRange<3> interior({0, 1, 1}, {3, 399, 399});
  const Graph graph = capture([&] {
    parallel_for("a", interior, [=](Index c, Index i, Index j) { v(c, i, j) = u(c, i - 1, j); });
    parallel_for("b", interior, [=](Index c, Index i, Index j) { u(c, i, j) = v(c, i - 1, j); });
  });
  EXPECT_EQ(graph.stats().programmatic_edges, gpu_joins_kernels() || optimising());
}

}  // namespace
