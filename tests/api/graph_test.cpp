#include <thread>

#include "helpers.hpp"

namespace {

void add(const View<double>& x, double amount) {
  parallel_for("add", x.size(), [=](Index i) { x(i) += amount; });
}

TEST(Graph, RunsNothingUntilLaunchedAndThenAfterPendingWork) {
  const View<double> x("x", 3);
  const Graph twice = capture([&] { parallel_for("twice", 3, [=](Index i) { x(i) *= 2; }); });
  add(x, 1);
  EXPECT_THAT(contents(x), Each(1));
  add(x, 1);
  twice.launch();
  twice.launch();
  EXPECT_THAT(contents(x), Each(8));
}

TEST(Graph, FreezesHostNumbersButNotVariables) {
  const View<double> x("x", 1);
  const Variable<double> step("step", 1);
  double frozen = 10;
  const Graph graph =
      capture([&] { parallel_for("add", 1, [&](Index i) { x(i) += frozen * step(); }); });
  frozen = 1000;
  graph.launch();
  step.set(2);
  graph.launch();
  EXPECT_EQ(x.host()(0), 30);
}

TEST(Graph, InitialisationRerunsOnEveryLaunchAndPass) {
  const Variable<double> total("total");
  const Graph graph = capture([&] {
    repeat(3, [&] {
      const View<double> fresh("fresh", 2);
      const Variable<double> local("local", 5);
      add(fresh, 1);
      local += sum_of(fresh);
      total += local;
    });
  });
  graph.launch();
  graph.launch();
  EXPECT_EQ(total.get(), 42);
}

TEST(Graph, ATemporaryCarriesValuesFromPassToPass) {
  const View<double> y("y", 2);
  run_expecting(2, 1, 0, [&] {
    const View<double> carried("carried", 2);
    repeat(4, [&] {
      parallel_for("read", 2, [=](Index i) { y(i) = carried(i); });
      add(carried, 1);
    });
  });
  EXPECT_THAT(contents(y), Each(3));
}

TEST(Graph, RepeatWhileTestsFirstAndCountsItsPasses) {
  const View<double> x("x", 2);
  const Variable<bool> running("running", true);
  const auto pass = [&] {
    add(x, 1);
    running.set(sum_of(x) < 20);
  };
  EXPECT_EQ(repeat_while(running, pass, 3).get(), 3);
  EXPECT_EQ(repeat_while(running, 2, pass).get(), 2);
  EXPECT_EQ(repeat_while(running, pass).get(), 5);
  EXPECT_EQ(repeat_while(running, pass).get(), 0);
  EXPECT_THAT(contents(x), Each(10));
}

TEST(Graph, WhatABodyThatDidNotRunMadeHoldsZero) {
  const View<double> x = iota("x", 4);
  const Variable<bool> flag("flag");
  Scalar<double> total;
  const Graph graph = capture([&] { run_if(flag, [&] { total = sum_of(x); }); });
  EXPECT_EQ(total.get(), 0);
  for (const bool on : {false, true, false}) {
    flag.set(on);
    graph.launch();
    EXPECT_EQ(total.get(), on ? 6 : 0);
  }
}

TEST(Graph, AStoreInASkippedBodyHidesNoEarlierOne) {
  const View<double> x("x", 2);
  const Variable<int> level("level");
  parallel_for("first", 2, [=](Index i) { x(i) = 1; });
  run_if(level > 0, [&] { parallel_for("second", 2, [=](Index i) { x(i) = 2; }); });
  EXPECT_THAT(contents(x), Each(1));
}

TEST(Graph, AChildFusesIntoItsParentAndMayBeDroppedFirst) {
  const View<double> x("x", 2);
  Graph child = capture([&] {
    const View<double> t("t", 2);
    add(t, 1);
    parallel_for("use", 2, [=](Index i) { x(i) += t(i); });
  });
  const Graph parent = run_expecting(4, 1, 1, [&] {
    child.launch();
    child.launch();
  });
  repeat(3, [&] { child.launch(); });
  child = {};
  parent.launch();
  EXPECT_THAT(contents(x), Each(7));
}

TEST(Graph, TwoSwapsLeaveHandlesAsTheyWere) {
  View<double> u = iota("u", 2), v("v", 2);
  repeat(3, [&] {
    for (int half = 0; half < 2; ++half) {
      parallel_for("step", 2, [=](Index i) { v(i) = u(i) + 1; });
      std::swap(u, v);
    }
  });
  EXPECT_THAT(contents(u), ElementsAre(6, 7));
}

TEST(Graph, ABodyThatThrowsRecordsNothing) {
  const View<double> x("x", 2);
  const auto body = [&] {
    add(x, 1);
    throw Error("mine");
  };
  add(x, 5);
  EXPECT_EQ(error_of([&] { (void)capture(body); }), "mine");
  EXPECT_EQ(error_of([&] { repeat_captured(2, body); }), "mine");
  EXPECT_THAT(contents(x), Each(5));
}

TEST(Deferred, ALongRunOfCallsStaysRight) {
  View<double> x("x", 20);
  for (int step = 0; step < 1000; ++step) {
    const View<double> next("next", 20);
    parallel_for("rotate", 20, [=](Index i) { next(i) = x((i + 1) % 20) + step; });
    x = next;
  }
  EXPECT_THAT(contents(x), Each(499500));
}

TEST(Deferred, AFullWindowRunsWithoutALook) {
  if (on_gpu()) GTEST_SKIP() << "it watches the memory that loops use";
  const View<double> x("x", 1), other("other", 1);
  const volatile double* watched = x.host().data();
  add(x, 1);
  EXPECT_EQ(*watched, 0);
  for (int k = 0; k < 1000; ++k) add(other, 1);
  EXPECT_EQ(*watched, 1);
}

TEST(Threads, PendingWorkRunsWhenItsThreadEnds) {
  if (on_gpu()) GTEST_SKIP() << "it watches the memory that loops use";
  const View<double> x("x", 1);
  const double* watched = x.host().data();
  std::thread([&] { add(x, 1); }).join();
  EXPECT_EQ(*watched, 1);
}

TEST(Threads, TouchingABufferRunsAnotherThreadsPendingWork) {
  const View<double> x = iota("x", 3), y("y", 3);
  const Graph clear = capture([&] { parallel_for("clear", 3, [=](Index i) { x(i) = 0; }); });
  add(x, 1);
  std::thread([&] { EXPECT_THAT(contents(x), ElementsAre(1, 2, 3)); }).join();
  add(x, 1);
  std::thread([&] { parallel_for("twice", 3, [=](Index i) { x(i) *= 2; }); }).join();
  parallel_for("copy", 3, [=](Index i) { y(i) = x(i); });
  std::thread([&] { clear.launch(); }).join();
  EXPECT_THAT(contents(y), ElementsAre(4, 6, 8));
}

TEST(Threads, ManyMayLaunchOneGraphAndShareAnInput) {
  const View<double> input = iota("input", 20000), count("count", 20000);
  const Graph graph = capture([&] { add(count, 1); });
  {
    std::vector<std::jthread> threads(3);
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        for (int k = 0; k < 10; ++k) {
          const Scalar<double> total = sum_of(input);
          graph.launch();
          EXPECT_EQ(total.get(), 199990000);
        }
      });
    }
  }
  EXPECT_THAT(contents(count), Each(30));
}

}  // namespace
