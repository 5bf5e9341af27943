// What a schedule becomes on a GPU. test_cuda.py also counts the driver's calls in some of these.
#include <numeric>

#include "helpers.hpp"

namespace {

using CudaGraph = GpuTest;

void smooth(const View<double>& to, const View<double>& from) {
  parallel_for("smooth", Range(1, from.size() - 1),
               [=](Index i) { to(i) = from(i - 1) + from(i + 1); });
}

TEST_F(CudaGraph, KernelsThatCannotFuseAreJoinedByProgrammaticEdges) {
  for (const bool pipeline : {true, false}) {
    const View<double> u = iota("u", 600), v("v", 600);
    const Graph graph = capture(
        [&] {
          repeat(3, [&] {
            smooth(v, u);
            smooth(u, v);
          });
        },
        {.pipeline = pipeline});
    graph.configure("merge=0");
    const Built built(graph);
    const bool is_programmatic = pipeline && has_programmatic_edges();
    EXPECT_EQ(built.nodes.size(), 6U);
    EXPECT_EQ(built.programmatic_edges(), is_programmatic ? std::ssize(built.edges) : 0);
    EXPECT_EQ(graph.stats().programmatic_edges, is_programmatic ? 2 : 0);
    graph.launch();
    EXPECT_EQ(u.host_read()(300), 300 * 64);
  }
}

TEST_F(CudaGraph, AnArrayUpdatedThroughTemporariesIsNotCopied) {
  constexpr int n = 2500;
  for (const bool is_repeat : {false, true}) {
    const View<double> u = iota("u", n);
    const auto step = [&] {
      const View<double> next("next", n - 2);
      parallel_for("smooth", n - 2, [=](Index i) { next(i) = u(i) + u(i + 2); });
      deep_copy(u.slice(1, n - 1), next);
    };
    const Graph graph = capture([&] {
      if (is_repeat) return repeat_captured(5, step);
      for (int k = 0; k < 4; ++k) step();
    });
    std::vector<double> expected(n);
    std::iota(expected.begin(), expected.end(), 0);
    for (int launch = 0; launch < 3; ++launch) {
      graph.launch();
      for (int k = 0; k < (is_repeat ? 5 : 4); ++k) {
        const std::vector<double> old = expected;
        for (int i = 1; i < n - 1; ++i) expected[i] = old[i - 1] + old[i + 1];
      }
      EXPECT_TRUE(std::ranges::equal(u.host_read(), expected));
    }
    EXPECT_THAT(graph.explain(),
                testing::HasSubstr(is_repeat ? "by exchanging addresses" : "no copy is made"));
  }
}

TEST_F(CudaGraph, ACopyToTheSpareArrayIsNotTakenForOneFromIt) {
  constexpr int n = 2500, m = n - 2;
  const auto result = [&](bool fuse) {
    const View<double> u = iota("u", n), inner = u.slice(1, n - 1);
    const auto step = [&] {
      const View<double> first("first", m), second("second", m);
      parallel_for("smooth", m, [=](Index i) { first(i) = u(i) + u(i + 2); });
      deep_copy(inner, first);
      parallel_for("edge", 3, [=](Index i) { u(i) += 1; });
      deep_copy(second, inner);
      parallel_for("shuffle", m, [=](Index i) { inner(i) = second((7 * i + 1) % m); });
      parallel_for("add", m, [=](Index i) { second(i) += u(i) + u(i + 2); });
      deep_copy(inner, second);
    };
    capture([&] { repeat_captured(4, step); }, {.fuse = fuse}).launch();
    const auto values = u.host_read();
    return std::vector<double>(values.begin(), values.end());
  };
  EXPECT_EQ(result(true), result(false));
}

TEST_F(CudaGraph, PassesOfAnElementwiseKernelAreFused) {
  for (const auto& [passes, at_a_time] : {std::pair(3, 3), {14, 7}, {23, 10}}) {
    const View<double> u = iota("u", 50), v("v", 50);
    const Graph graph = capture([&] {
      const Variable<std::int64_t> unused("unused");
      repeat_captured(passes, [&] {
        parallel_for("v", 50, [=](Index i) { v(i) += u(i); });
        parallel_for("u", 50, [=](Index i) { u(i) += 1; });
        unused += 1;
      });
    });
    EXPECT_THAT(graph.explain(), testing::HasSubstr(std::to_string(at_a_time) + " passes of its"));
    graph.launch();
    EXPECT_EQ(v.host_read()(7), 7 * passes + passes * (passes - 1) / 2);
  }
}

TEST_F(CudaGraph, IndicesAreNarrowOnlyWhileTheyFit) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  const View<std::int64_t> x("x", 40);
  for (const std::int64_t lo :
       {std::int64_t{0}, most / 2 - 39, most / 2 - 20, most - 20, -most - 20}) {
    parallel_for("twice", Range(lo, lo + 40),
                 [=](Index i) { x(i - lo) = (i + i) / 3 + i * i % 7; });
    for (std::int64_t i = lo; i < lo + 40; ++i)
      ASSERT_EQ(x.host_read()(i - lo), (i + i) / 3 + i * i % 7) << i;
  }
}

TEST_F(CudaGraph, SizesAreCompiledInUntilTheyChange) {
  const auto source_for = [](std::int64_t n) {
    const View<float, 2> u("u", 3, n);
    const auto count = [&] {
      parallel_for("count", MDRange<2>({0, 0}, {3, n}),
                   [=](Index i, Index j) { u(i, j) = cast<float>(i * j - i); });
    };
    count();  // outside a graph, the same text takes no sizes
    fence();
    const Graph graph = capture(count);
    graph.launch();
    EXPECT_EQ(u.host_read()(2, n - 1), 2 * n - 4);
    return cuda::source_of(graph);
  };
  EXPECT_THAT(source_for(11), testing::HasSubstr("range.extent[1] = 11;"));
  const std::string second = source_for(13);
  EXPECT_THAT(second, testing::Not(testing::HasSubstr("range.extent[1] =")));
  EXPECT_EQ(source_for(15), second);
}

TEST_F(CudaGraph, IndependentKernelsAreParallelBranches) {
  const View<double> a = iota("a", 70), b("b", 70), c("c", 50), d("d", 50);
  const Graph graph = capture([&] {
    smooth(b, a);
    smooth(c, a.slice(0, 50));
    parallel_for("join", 50, [=](Index i) { d(i) = b(49 - i) + c(49 - i); });
  });
  graph.configure("merge=0");
  const Built built(graph);
  EXPECT_EQ(built.nodes.size(), 3U);
  EXPECT_EQ(built.edges.size(), 2U);
  graph.launch();
  EXPECT_EQ(d.host_read()(9), 160);
}

TEST_F(CudaGraph, ShortKernelsShareOneBlock) {
  const View<double> u = iota("u", 1500), v("v", 1500);
  const Variable<double> total("total", 0);
  const Graph graph = capture([&] {
    repeat(3, [&] {
      smooth(v, u);
      total += sum_of(v.slice(100, 1400));
      smooth(u, v);
    });
  });
  EXPECT_EQ(Built(graph).nodes.size(), 1U);
  graph.launch();
  EXPECT_EQ(u.host_read()(700), 700 * 64);
  EXPECT_EQ(total.get(), (2 + 8 + 32) * 650 * 1499);
}

TEST_F(CudaGraph, AMergedLoopThatKeepsOrderRunsEveryIteration) {
  for (const std::int64_t before : {300, 20'000}) {  // a short kernel, and one with an epilogue
    const View<double> x = iota("x", before), chain("chain", 100), counts("counts", 7);
    const Graph graph = capture([&] {
      const auto total = sum_of(x);
      parallel_for("chain", 99, [=](Index i) { chain(i + 1) = chain(i) + total(); });
      parallel_for("counts", 70, [=](Index i) { counts(i % 7) = counts(i % 7) * 2 + total(); });
    });
    EXPECT_EQ(Built(graph).nodes.size(), 1U);
    graph.launch();
    const std::int64_t total = before * (before - 1) / 2;
    EXPECT_EQ(chain.host_read()(99), 99 * total);
    EXPECT_EQ(counts.host_read()(6), 1023 * total);
  }
}

TEST_F(CudaGraph, AFailureEndsALoopWhoseTestFollowsAReduction) {
  const View<int> at("at", 20'000);
  const View<double> x("x", 20'000), y("y", 20'000);
  at.host()(5) = 1 << 20;
  const Variable<bool> goes_on("goes on", true);
  const Graph graph = capture([&] {
    repeat_while(goes_on, [&] {
      parallel_for("gather", y.size(), [=](Index i) { y(i) = x(at(i)); });
      goes_on.set(sum_of(y.slice(1, 19'000)) >= 0.0);
    });
  });
  EXPECT_THROW((graph.launch(), fence()), Error);
}

TEST_F(CudaGraph, TheKnobKeepsArithmeticOutOfAReduction) {
  const View<double> x = iota("x", 9000);
  const Variable<double> mean("mean", 0);
  const Graph graph = capture([&] { mean.set(sum_of(x) / 9000.0); });
  EXPECT_EQ(Built(graph).nodes.size(), 1U);
  graph.configure("merge=0");
  EXPECT_GT(Built(graph).nodes.size(), 1U);
}

TEST_F(CudaGraph, ArithmeticOnAResultEndsItsReductionUnlessThatReadsWhatItWrites) {
  const View<double> x = iota("x", 9000);
  const Variable<double> mean("mean", 0), scale("scale", 2);
  const auto scaled_sum = [&] {
    return parallel_reduce("sum", x.size(), Sum<double>{},
                           [=](Index i, Val<double>& sum) { sum += scale() * x(i); });
  };
  const Graph apart = capture([&] { scale.set(scaled_sum() / 8999.0); });
  const Graph together = capture([&] { mean.set(scaled_sum() / 9000.0); });
  EXPECT_EQ(Built(together).nodes.size(), 1U);
  EXPECT_EQ(Built(apart).nodes.size(), 2U);
  together.launch();
  apart.launch();
  EXPECT_EQ(mean.get(), 8999);
  EXPECT_EQ(scale.get(), 9000);
}

TEST_F(CudaGraph, AnUnrolledLoopRunsEachIterationOnce) {
  const View<int> line("line", 1003);
  const View<int, 2> grid("grid", 7, 44);
  Scalar<int> total;
  const Graph graph = capture([&] {
    parallel_for("line", 1001, [=](Index i) { line(i) += 1; });
    parallel_for("grid", MDRange<2>({0, 0}, {7, 43}), [=](Index j, Index i) { grid(j, i) += 1; });
    total = parallel_reduce("both", 1000, Sum<int>{},
                            [=](Index i, Val<int>& sum) { sum += line(999 - i) += 1; });
  });
  int launches = 0;
  for (const char* config : {"unroll=2 items=1", "unroll=8 items=1", "unroll=4 items=4"}) {
    graph.configure(config);
    EXPECT_THAT(graph.explain(), HasSubstr("unrolled"));
    graph.launch();
    ++launches;
    EXPECT_EQ(total.get(), 2000 * launches);
    EXPECT_EQ(sum_of(line).get(), 2001 * launches);
    EXPECT_EQ(std::ranges::count(contents(grid), launches), 7 * 43);
    EXPECT_EQ(std::ranges::count(contents(grid), 0), 7);
  }
}

TEST_F(CudaGraph, NestedLoopsAndBranchesAreOneLaunch) {
  const Variable<int> total("total", 0), outer("outer", 0);
  const Variable<bool> running("running", true);
  Scalar<std::int64_t> passes;
  const Graph graph = capture([&] {
    outer.set(0);
    running.set(true);
    passes = repeat_while(running, [&] {
      const Variable<int> inner("inner", 0);
      const Variable<bool> again("again", true);
      repeat_while(again, [&] {
        inner += 1;
        run_if(inner == 2, [&] { total += 100; });
        total += 1;
        again.set(inner <= outer);
      });
      outer += 1;
      running.set(outer < 4);
    });
  });
  EXPECT_THAT(Built(graph).nodes, testing::Contains(CU_GRAPH_NODE_TYPE_CONDITIONAL));
  for (int launch = 1; launch <= 2; ++launch) {
    graph.launch();
    EXPECT_EQ(total.get(), launch * 310);
    EXPECT_EQ(passes.get(), 4);
  }
}

TEST_F(CudaGraph, ALongRepeatIsAConditionalNodeAndStillRotatesByAddress) {
  const View<int> a = view_of<int>("a", {0}), b = view_of<int>("b", {10000}),
                  c = view_of<int>("c", {20000});
  const Graph graph = capture([&] {
    repeat(700, [&] {
      parallel_for("count", 1, [=](Index i) { a(i) += 1; });
      rotate(a, b, c);
    });
  });
  EXPECT_LT(Built(graph).nodes.size(), 40U);
  EXPECT_THAT(graph.explain(),
              AllOf(HasSubstr("by exchanging addresses"), HasSubstr("conditional node")));
  std::array expected{0, 10000, 20000};
  for (int launch = 0; launch < 4; ++launch) {
    graph.launch();
    for (int pass = 0; pass < 700; ++pass) expected = {expected[1], expected[2], expected[0] + 1};
    EXPECT_THAT((std::array{contents(a)[0], contents(b)[0], contents(c)[0]}), expected);
  }
}

TEST_F(CudaGraph, AHostStepCutsItInTwo) {
  const View<double> x = iota("x", 4);
  const Graph graph = capture([&] {
    parallel_for("before", 4, [=](Index i) { x(i) *= 2; });
    on_host({}, {x.slice(1, 2)}, [=] { x.slice(1, 2).host()(0) += 100; });
    parallel_for("after", 4, [=](Index i) { x(i) += 1; });
  });
  EXPECT_EQ(cuda::graphs_of(graph).size(), 2U);
  EXPECT_EQ(graph.stats().programmatic_edges, 0);
  graph.launch();
  EXPECT_THAT(contents(x), ElementsAre(1, 103, 5, 7));
}

TEST_F(CudaGraph, AnOverrunStopsOnlyWhatReadsItsResults) {
  const View<int> a = iota<int>("a", 4), b("b", 4), lost("lost", 4), after("after", 4),
                  spare("spare", 4);
  const Variable<int> count("count", 5);
  const Graph graph = capture([&] {
    rotate(a, b);
    parallel_for("counted", count, [=](Index i) { lost(i) = b(i); });
    parallel_for("after", 4, [=](Index i) { after(i) = b(3 - i); });
    rotate(after, spare);
  });
  EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("the range ends at 5, but past 4"));
  EXPECT_THAT(contents(spare), ElementsAre(3, 2, 1, 0));
  EXPECT_THAT(contents(b), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(error_of([&] { contents(lost); }), HasSubstr("holds no result"));
}

TEST_F(CudaGraph, TheSourceIsReadableAndWaitsFirst) {
  const View<float> x("x", 1000), y("y", 1000);
  const Graph graph =
      capture([&] { parallel_for("axpy", 1000, [=](Index i) { y(i) += 2.0F * x(i); }); });
  EXPECT_THAT(cuda::source_of(graph),
              AllOf(HasSubstr("axpy"), HasSubstr(") {\n  wait_for_dependencies();\n"),
                    HasSubstr("Packed<f32, 1, 4, i32>"), HasSubstr("fmaf(")));
  EXPECT_THAT(graph.explain(), HasSubstr("1 block of 256 threads, 4 items at a time"));
}

using Residency = GpuTest;

TEST_F(Residency, ViewsMoveOnlyWhenTheHostLooks) {
  const View<double> x = iota("x", 8192), y("y", 8192);
  const Graph graph = capture([&] { parallel_for("add", 8192, [=](Index i) { y(i) += x(i); }); });
  for (int launch = 0; launch < 5; ++launch) graph.launch();
  for (int look = 0; look < 2; ++look) EXPECT_EQ(y.host_read()(3), 15);
  EXPECT_EQ(x.host_read()(3), 3);
  graph.launch();
}

TEST_F(Residency, AnUpdateChangesTheExecutableInPlace) {
  const View<double> first = iota("first", 8), sum("sum", 8);
  const Graph graph = capture([&] {
    const Variable<bool> flag("flag", true);
    smooth(sum, first);
    parallel_for("mirror", 4, [=](Index i) { sum(i) += sum(7 - i); });
    run_if(flag, [&] { parallel_for("add", 8, [=](Index i) { sum(i) += first(i); }); });
  });
  graph.launch();
  std::vector all{first};  // kept, or the next would have the same address
  for (int k = 1; k <= 3; ++k) {
    const View<double> next("next", 8);
    fill(next, k);
    graph.update({{all.back(), next}});
    all.push_back(next);
    graph.launch();
    EXPECT_EQ(sum.host_read()(2), 5 * k);
  }
}

TEST_F(Residency, WhatLiesBetweenAWrappedViewsElementsIsNeverWritten) {
  std::vector<double> memory(12);
  std::iota(memory.begin(), memory.end(), 0);
  const auto corner = subview(View<double, 2>::wrap(memory.data(), 3, 4), Range(0, 3), Range(1, 3));
  const Graph graph = capture([&] {
    parallel_for("negate", MDRange<2>({0, 0}, {3, 2}),
                 [=](Index i, Index j) { corner(i, j) = -corner(i, j); });
    on_host({}, {}, [&] { memory[4] = 44; });
  });
  graph.launch();
  EXPECT_THAT(memory, ElementsAre(0, -1, -2, 3, 44, -5, -6, 7, 8, -9, -10, 11));
}

/// It needs a GPU of under a gibibyte.
TEST_F(Residency, DISABLED_RunningOutOfMemoryIsAnErrorThatLosesNothingElse) {
  const View<double> small = iota("small", 4), huge("huge", 1 << 27);
  parallel_for("touch", 4, [=](Index i) { huge(i) = small(i); });
  parallel_for("double", 3, [=](Index i) { small(i) *= 2; });
  EXPECT_THAT(error_of([] { fence(); }),
              AllOf(HasSubstr("\"huge\""), HasSubstr("out of memory"), HasSubstr("on the GPU")));
  EXPECT_THAT(contents(small), ElementsAre(0, 2, 4, 3));
}

}  // namespace
