
#include "helpers.hpp"

namespace {

void mark(const char* label) {
  launch_native(label, {}, {}, [] {});
}

TEST(Builder, RecordsBetweenBeginAndEndAndMayBeginAgain) {
  const View<double> x("x", 2);
  GraphBuilder builder;
  builder.begin();
  EXPECT_TRUE(builder.is_building());
  parallel_for("add", 2, [=](Index i) { x(i) += 1; });
  const Graph child = builder.end();
  builder.begin();
  child.launch();
  child.launch();
  const Graph parent = builder.end();
  EXPECT_FALSE(builder.is_building());
  EXPECT_THAT(contents(x), Each(0));
  parent.launch();
  EXPECT_THAT(contents(x), Each(2));
}

TEST(Builder, SplitAndJoinMakeADiamond) {
  GraphBuilder builder;
  builder.begin();
  mark("top");
  const auto streams = builder.split(2);
  mark("left");
  builder.on(streams[1], [] { mark("right"); });
  builder.join(streams);
  mark("bottom");
  EXPECT_THAT(edges_of(builder.end()), UnorderedElementsAre("top -> left", "top -> right",
                                                            "left -> bottom", "right -> bottom"));
}

TEST(Builder, AnEventOrdersLoopsThatShareNoData) {
  const View<double> x("x", 8), y("y", 8);
  const auto build = [&](bool waits) {
    GraphBuilder builder;
    builder.begin();
    const auto streams = builder.split(2);
    parallel_for("first", 8, [=](Index i) { x(i) = 1; });
    const Event done = builder.record_event();
    builder.on(streams[1], [&] {
      if (waits) builder.wait(done);
      parallel_for("second", 8, [=](Index i) { y(i) = 2; });
    });
    builder.join(streams);
    return builder.end();
  };
  EXPECT_THAT(edges_of(build(true)),
              ElementsAre(gpu_joins_kernels() ? "first ~> second" : "first -> second"));
  EXPECT_THAT(edges_of(build(false)), ElementsAre());
  EXPECT_EQ(build(false).stats().kernels, 2);  // one would make each stream wait for the other
}

TEST(Builder, DataKeepsItsOrderAcrossStreams) {
  const View<double> x("x", 1);
  GraphBuilder builder;
  builder.begin();
  const auto streams = builder.split(3);
  for (int k = 2; k >= 0; --k) {
    builder.on(streams[k], [&] {
      launch_native("digit", {}, {x}, [=] { x.host()(0) = x.host()(0) * 10 + k + 1; });
    });
  }
  builder.join(streams);
  builder.end().launch();
  EXPECT_THAT(contents(x), ElementsAre(321));
}

TEST(Builder, BranchesRunAtTheSameTimeInsideABodyToo) {
  const auto meet = [](bool overlap, double patience) {
    const Flag arrived, met;
    GraphBuilder builder({.overlap = overlap});
    builder.begin();
    repeat_captured(1, [&] {
      const auto streams = builder.split(2);
      launch_native("waits", {}, {}, [=] {
        if (arrived.wait(patience)) met.raise();
      });
      builder.on(streams[1], [&] { launch_native("arrives", {}, {}, [=] { arrived.raise(); }); });
      builder.join(streams);
    });
    builder.end().launch();
    return met.is_raised();
  };
  EXPECT_EQ(meet(true, concurrent() ? 60 : 0.02), concurrent());
  EXPECT_FALSE(meet(false, 0.02));
}

TEST(Branches, SmallIndependentLoopsOverlapOnlyIfThereIsEnoughOfThem) {
  const View<double> x = iota("x", 4), y = iota("y", 5);
  const auto overlapped = [&](int passes) {
    const Graph graph = capture([&] {
      for (const View<double>& view : {x, y}) {
        repeat(passes, [&] { parallel_for("add", view.size(), [=](Index i) { view(i) += 1; }); });
      }
    });
    graph.launch();
    return graph.explain().find("overlapped") != std::string::npos;
  };
  EXPECT_FALSE(overlapped(2));
  EXPECT_EQ(overlapped(2000), concurrent());
  EXPECT_EQ(sum_of(x).get() + sum_of(y).get(), 16 + 9 * 2002);
}

TEST(Builder, AnUnjoinedForkIsAnErrorThatCanBeMended) {
  GraphBuilder builder;
  builder.begin();
  const auto streams = builder.split(3);
  EXPECT_THAT(error_of([&] { (void)builder.end(); }), HasSubstr("2 forks not joined"));
  EXPECT_THAT(error_of([&] { repeat_captured(1, [&] { (void)builder.split(2); }); }),
              HasSubstr("1 fork not joined"));
  builder.join(streams);
  EXPECT_THAT(builder.end().nodes(), testing::IsEmpty());
}

TEST(Builder, MisusedStreamsAndEventsAreNamed) {
  GraphBuilder builder;
  builder.begin();
  const auto streams = builder.split(2);
  const Event event = builder.record_event();
  EXPECT_THAT(error_of([&] { (void)builder.split(1); }), HasSubstr("from 2 to"));
  EXPECT_THAT(error_of([&] { builder.wait(Event()); }), HasSubstr("the Event is empty"));
  EXPECT_THAT(error_of([&] { repeat_captured(1, [&] { builder.wait(event); }); }),
              HasSubstr("another body"));
  EXPECT_THAT(error_of([&] { builder.on(streams[1], [&] { builder.join(streams); }); }),
              HasSubstr("join outside on()"));
  EXPECT_THAT(error_of([&] { builder.on(streams[1], [&] { (void)builder.end(); }); }),
              HasSubstr("inside on()"));
  builder.join(streams);
  EXPECT_THAT(error_of([&] { builder.on(streams[1], [] {}); }), HasSubstr("the Stream is closed"));
}

TEST(Builder, MisusedStatesAreNamed) {
  const View<double> x("x", 1);
  const Graph other = capture([] {});
  GraphBuilder builder;
  EXPECT_THAT(error_of([&] { (void)builder.end(); }), HasSubstr("call begin() first"));
  builder.begin();
  fill(x, 1);
  EXPECT_THAT(error_of([&] { builder.begin(); }), HasSubstr("building already"));
  EXPECT_THAT(error_of([&] { x.host(); }),
              AllOf(HasSubstr("cannot look during a capture"), HasSubstr("on_host")));
  EXPECT_THAT(error_of([&] { other.launch_async(); }), HasSubstr("only launch()"));
  EXPECT_THAT(error_of([&] { repeat(1, [&] { (void)builder.end(); }); }),
              HasSubstr("began inside it"));
  std::thread([&] {
    EXPECT_THAT(error_of([&] { (void)builder.end(); }), HasSubstr("another thread"));
  }).join();
  builder.close();
  EXPECT_THAT(error_of([&] { builder.begin(); }), HasSubstr("closed"));
  EXPECT_THAT(contents(x), Each(0));
}

TEST(Builder, MayBeDiscardedAnywhere) {
  const View<double> x("x", 1);
  GraphBuilder outer, inner, elsewhere;
  outer.begin();
  inner.begin();
  EXPECT_THAT(error_of([&] { (void)outer.split(2); }), HasSubstr("is still building"));
  outer.close();
  inner.on(inner.split(2)[1], [&] { inner.close(); });
  elsewhere.begin();
  std::thread([&] { elsewhere.close(); }).join();
  fill(x, 3);
  EXPECT_THAT(contents(x), Each(3));
}

TEST(Choice, OnlyOneArmRunsEvenIfItChangesTheChoice) {
  const Variable<bool> flag("flag", true);
  const Variable<int> choice("choice"), log("log");
  const Graph graph = capture([&] {
    run_if(
        flag,
        [&] {
          flag.set(false);
          log += 1;
        },
        [&] { log += 10; });
    run_switch(
        choice,
        [&] {
          log += 100;
          choice.set(1);
        },
        [&] {
          log += 1000;
          choice.set(-1);
        });
  });
  for (const int expected : {101, 1111, 1121}) {
    graph.launch();
    EXPECT_EQ(log.get(), expected);
  }
}

TEST(Listing, NodesHaveKindsAndParents) {
  const View<double> x("x", 3), y("y", 3), z("z", 4);
  const Variable<bool> flag("flag");
  const Graph graph = capture([&] {
    deep_copy(x, y);
    repeat_while(flag, 2, [&] { run_if(flag, [&] { fill(z, 1); }); });
    repeat(2, [&] { on_host("show", {z}, {}, [] {}); });
    rotate(x, y);
  });
  std::vector<std::pair<NodeKind, int>> listed;
  for (const GraphNode& node : graph.nodes()) listed.emplace_back(node.kind, node.parent);
  using enum NodeKind;
  using testing::Pair;
  EXPECT_THAT(listed, ElementsAre(Pair(Copy, -1), Pair(While, -1), Pair(If, 1), Pair(Fill, 2),
                                  Pair(Repeat, -1), Pair(Host, 4), Pair(Rotate, -1)));
  EXPECT_THAT(edges_of(graph), ElementsAre("repeat_while -> repeat", "deep_copy -> rotate"));
}

TEST(Listing, AProfileCountsRunsAndBytes) {
  const View<double> x("x", 1000), y("y", 1000);
  const Graph graph = capture([&] {
    repeat(3, [&] {
      parallel_for("sweep", Range(1, 999), [=](Index i) { y(i) = x(i - 1) + x(i + 1) + 1; });
      parallel_for("back", 1000, [=](Index i) { x(i) = y(i); });
    });
  });
  for (const char* config : {"", "bands=3"}) {
    graph.configure(config);
    const GraphProfile profile = graph.profile();
    ASSERT_EQ(profile.kernels.size(), 2);
    EXPECT_EQ(profile.kernels[0].name, "sweep");
    EXPECT_EQ(profile.kernels[0].runs, 3);
    EXPECT_EQ(profile.kernels[0].bytes, 3 * 8 * (1000 + 998));
    EXPECT_GT(profile.kernels[0].gigabytes_per_second(), 0);
    EXPECT_THAT(profile.table, HasSubstr("back"));
  }
  EXPECT_EQ(x.host()(500), 63);
}

TEST(Temporaries, ShareMemoryWhenLifetimesAllow) {
  constexpr std::int64_t n = 100;
  const View<double> x = iota("x", n);
  const Graph graph = capture([&] {
    repeat(2, [&] {
      View<double> last = x;
      for (int k = 0; k < 5; ++k) {
        const View<double> next("next", n + k);
        parallel_for("mirror", n, [=](Index i) { next(i) += last(n - 1 - i) + 1; });
        last = next;
      }
      parallel_for("back", n, [=](Index i) { x(i) = last(n - 1 - i); });
    });
  });
  graph.launch();
  EXPECT_EQ(sum_of(x).get(), 4950 + 10 * n);
  EXPECT_EQ(graph.stats().temporary_bytes, 8 * (optimising() || on_gpu() ? 2 * n + 7 : 5 * n + 10));
}

TEST(Temporaries, OneCarriedBetweenPassesKeepsItsMemory) {
  const View<double> out("out", 4);
  capture([&] {
    const View<double> carried("carried", 4);
    repeat(3, [&] {
      parallel_for("count", 4, [=](Index i) { carried(i) += 1; });
      parallel_for("show", 4, [=](Index i) { out(i) = carried(3 - i); });
      const View<double> scratch("scratch", 4);
      parallel_for("scale", 4, [=](Index i) { scratch(i) = 10 * out(3 - i); });
      parallel_for("back", 4, [=](Index i) { out(i) = scratch(3 - i); });
    });
  }).launch();
  EXPECT_THAT(contents(out), Each(30));
}

}  // namespace
