#include <numeric>

#include "helpers.hpp"

namespace {

TEST(Native, RunsWholeInOrderWithLoops) {
  const View<double> x = iota("x", 4);
  const Variable<double> total("total");
  const Graph graph = capture([&] {
    const Scalar<double> shift = sum_of(x);
    launch_native("sum", {x, shift}, {total}, [=] {
      total.set(std::accumulate(x.host_read().begin(), x.host_read().end(), shift.get()));
    });
    parallel_for("add", 4, [=](Index i) { x(i) += total(); });
  });
  graph.launch();
  EXPECT_THAT(contents(x), ElementsAre(12, 13, 14, 15));
  EXPECT_EQ(graph.nodes()[1].kind, NodeKind::Native);
}

TEST(Native, TilesCoverTheRangeOnce) {
  for (const int rows : {0, 1, 3, 200}) {
    const View<int, 2> visits("visits", rows, 70);
    launch_native("visit", MDRange<2>({0, 0}, {rows, 70}), {}, {visits}, [=](Tile tile) {
      const auto host = visits.host();
      for (auto i = tile.begin(0); i < tile.end(0); ++i) {
        for (auto j = tile.begin(1); j < tile.end(1); ++j) ++host(i, j);
      }
    });
    EXPECT_THAT(contents(visits), Each(1));
  }
}

TEST(Native, AReachLetsItPipeline) {
  constexpr int n = 3000;
  const View<double> x("x", n), y("y", n), table = iota("table", 4);
  const auto chain = [&](NativeOptions options) {
    const Graph graph = capture([&] {
      parallel_for("before", n, [=](Index i) { x(i) = i * i; });
      launch_native(
          "native", Range(1, n - 1), {x, anywhere(table)}, {y},
          [=](Tile tile) {
            for (auto i = tile.begin(); i < tile.end(); ++i)
              y.host()(i) = x.host_read()(i + 1) - x.host_read()(i - 1) + table.host_read()(3);
          },
          options);
      parallel_for("after", Range(2, n - 1), [=](Index i) { x(i) = y(i) - y(i - 1); });
    });
    graph.configure("rows=50 bands=4");
    graph.launch();
    EXPECT_THAT(contents(x.slice(2, n - 1)), Each(4));
    return graph.stats().programmatic_edges;
  };
  EXPECT_EQ(chain({}), 0);
  EXPECT_EQ(chain({.reach = 1}), optimising() ? 2 : 0);
}

TEST(Dependent, GivesTheResultAndAProgrammaticEdge) {
  const Variable<int> count("count");
  for (const bool programmatic : {false, true}) {
    count.set(0);
    const auto add_one = [=] {
      launch_dependents();
      wait_for_dependencies();
      count.set(count.get() + 1);
    };
    const Graph graph = capture([&] {
      launch_native("primary", {}, {count}, add_one);
      launch_native("secondary", {}, {count}, add_one, {.programmatic = programmatic});
    });
    graph.launch();
    EXPECT_EQ(count.get(), 2);
    EXPECT_THAT(edges_of(graph),
                ElementsAre(programmatic && optimising() ? "primary ~> secondary"
                                                         : "primary -> secondary"));
  }
}

/// Where overlap is impossible the primary gives up, which also shows that one thread cannot
/// deadlock.
TEST(Dependent, OverlapsItsPrimaryOnlyWhenAllowed) {
  const auto overlaps = [](bool programmatic, bool triggers, double patience) {
    const Flag started, seen;
    capture([&] {
      launch_native("primary", {}, {}, [=] {
        if (triggers) launch_dependents();
        if (started.wait(patience)) seen.raise();
      });
      launch_native("secondary", {}, {},
                    [=] {
                      started.raise();
                      wait_for_dependencies();
                    },
                    {.programmatic = programmatic});
    }).launch();
    return seen.is_raised();
  };
  EXPECT_EQ(overlaps(true, true, concurrent() ? 60 : 0.02), concurrent());
  EXPECT_FALSE(overlaps(false, true, 0.02));
  EXPECT_FALSE(overlaps(true, false, 0.02));
}

TEST(Dependent, SeesAfterItsWaitWhatEveryEarlierTileWrote) {
  constexpr int n = 64;
  const View<int> x("x", n);
  View<int> y;
  const Graph graph = capture([&] {
    launch_native("slow", n, {}, {x}, [=](Tile tile) {
      launch_dependents();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      for (auto i = tile.begin(); i < tile.end(); ++i) ++x.host()(i);
    });
    launch_native("never waits", {}, {}, [] {}, {.programmatic = true});
    y = View<int>("y", n);
    launch_native("mirror", n, {x}, {y},
                  [=](Tile tile) {
                    wait_for_dependencies();
                    for (auto i = tile.begin(); i < tile.end(); ++i)
                      y.host()(i) += x.host_read()(n - 1 - i);
                  },
                  {.programmatic = true});
  });
  EXPECT_EQ(graph.stats().programmatic_edges, optimising() ? 2 : 0);
  for (int launch = 1; launch <= 5; ++launch) {
    graph.launch();
    EXPECT_THAT(contents(y), Each(launch));
  }
}

TEST(Dependent, MayFollowATracedLoopButNotItsScalarArithmetic) {
  const View<double> x = iota("x", 4);
  const Variable<double> out("out");
  const auto follow = [&](bool through_arithmetic) {
    const Graph graph = capture([&] {
      const Scalar<double> input = through_arithmetic ? sum_of(x) * 1 : sum_of(x);
      launch_native("use", {input}, {out},
                    [=] {
                      wait_for_dependencies();
                      out.set(input);
                    },
                    {.programmatic = true});
    });
    out.set(0);
    graph.launch();
    EXPECT_EQ(out.get(), 6);
    return graph.stats().programmatic_edges;
  };
  EXPECT_EQ(follow(false), optimising() ? 1 : 0);
  EXPECT_EQ(follow(true), 0);
}

TEST(Dependent, IsReleasedWhenItsPrimaryThrows) {
  const Flag went_on;
  const Variable<int> count("count");
  const Graph graph = capture([&] {
    launch_native("primary", {}, {count}, [] {
      launch_dependents();
      throw std::domain_error("no");
    });
    launch_native("secondary", {count}, {},
                  [=] {
                    wait_for_dependencies();
                    went_on.raise();
                  },
                  {.programmatic = true});
  });
  EXPECT_THROW(graph.launch(), std::domain_error);
  EXPECT_FALSE(went_on.is_raised());
}

TEST(HostStep, RunsOnTheLaunchingThreadOnEachPass) {
  const Variable<int> step("step");
  const Variable<bool> running("running", true);
  std::vector<int> seen;
  const auto thread = std::this_thread::get_id();
  repeat_while(running, [&] {
    step += 2;
    on_host({step}, {running}, [&] {
      EXPECT_EQ(std::this_thread::get_id(), thread);
      seen.push_back(step.get());
      running.set(seen.size() < 3);
    });
  });
  EXPECT_THAT(seen, ElementsAre(2, 4, 6));
}

TEST(HostStep, KeepsItsOrderWithOthersThatShareNoData) {
  std::string order;
  deferred([&] {
    for (const char c : {'a', 'b', 'c'}) on_host({}, {}, [&order, c] { order += c; });
    EXPECT_EQ(order, "");
  });
  EXPECT_EQ(order, "abc");
}

TEST(HostStep, WhatItThrowsSpoilsOnlyWhatDependsOnIt) {
  const View<double> x("x", 3), y("y", 3), other("other", 5);
  EXPECT_THROW(deferred([&] {
                 on_host("fill", {}, {x}, [] { throw 7; });
                 deep_copy(y, x);
                 fill(other, 1);
               }),
               int);
  EXPECT_THAT(error_of([&] { contents(y); }),
              AllOf(HasSubstr("holds no result"), HasSubstr("on_host \"fill\"")));
  EXPECT_THAT(contents(other), Each(1));
}

TEST(Callback, MisuseIsNamed) {
  const View<double> x("x", 4), y("y", 4);
  const Variable<int> v("v");
  const auto inside = [&](auto action) {
    return error_of([&] { on_host("step", {x.slice(0, 2), v}, {}, action); });
  };
  EXPECT_THAT(inside([=] { y.host(); }),
              AllOf(HasSubstr("step"), HasSubstr("\"y\", which is not among its reads or writes")));
  EXPECT_THAT(inside([=] { x.host_read(); }), HasSubstr("not among"));
  EXPECT_THAT(inside([=] { v.set(1); }), HasSubstr("not among its writes"));
  EXPECT_THAT(inside([=] { fill(x, 1); }), HasSubstr("fill cannot be used inside a host step"));
  EXPECT_THAT(inside([] { fence(); }), HasSubstr("fence cannot be used"));
  EXPECT_THAT(inside([] { launch_dependents(); }), HasSubstr("only inside a native kernel"));
  EXPECT_THAT(error_of(wait_for_dependencies), HasSubstr("only inside a native kernel"));
  EXPECT_THAT(error_of([&] { on_host({}, {View<const double>(x)}, [] {}); }),
              HasSubstr("read-only"));
  EXPECT_THAT(error_of([] { on_host({View<int>()}, {}, [] {}); }), HasSubstr("empty"));
  EXPECT_THAT(error_of([] { launch_native("n", {}, {}, [] {}, {.reach = 1}); }),
              HasSubstr("needs a range"));
}

TEST(Checked, ACallbackThatWritesWhatItOnlyReads) {
  const View<double> x("x", 4);
  EXPECT_THAT(error_of([&] { on_host({x}, {}, [=] { x.host()(1) = 1; }); }),
              HasSubstr("it changed \"x\""));
}

TEST(Callback, ItsOwnThreadsUseItsAccessorsAndMayNotLookThemselves) {
  const View<double> x("x", 4);
  std::string refusal;
  capture([&] {
    launch_native("spawn", {}, {x}, [&] {
      std::thread([&, host = x.host()] {
        host(1) = 5;
        refusal = error_of([&] { x.host(); });
      }).join();
    });
  }).launch();
  EXPECT_THAT(refusal, HasSubstr("hand the accessor to its threads"));
  EXPECT_THAT(contents(x), ElementsAre(0, 5, 0, 0));
}

TEST(Native, AGridLaidFlatIsNotTakenToHaveTheTilesIndices) {
  const View<double> flat("flat", 300 * 4), other("other", 300 * 4);
  const Graph graph = capture([&] {
    launch_native("a", 300, {flat}, {other}, [](Tile) {}, {.reach = 1});
    launch_native("b", 300, {other}, {flat}, [](Tile tile) { (void)tile.begin(1); }, {.reach = 1});
  });
  EXPECT_THAT(edges_of(graph), ElementsAre("a -> b"));
  EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("rank 1 has no dimension 1"));
}

}  // namespace
