#include "helpers.hpp"

namespace {

using namespace std::chrono_literals;

/// Adds one to `x`, once `gate` is raised.
Graph gated_increment(const View<int>& x, const Flag& gate) {
  return capture([&] {
    on_host({}, {x}, [=] { gate.wait(); });
    parallel_for("add", x.size(), [=](Index i) { x(i) += 1; });
  });
}

TEST(Async, CanBePolledAndWaitedForWithATimeout) {
  const View<int> x("x", 3);
  const Flag gate;
  const PendingLaunch launch = gated_increment(x, gate).launch_async();
  EXPECT_FALSE(launch.done());
  EXPECT_FALSE(launch.wait_for(1ms));
  EXPECT_FALSE(launch.wait_for(-1s));
  gate.raise();
  EXPECT_TRUE(launch.wait_for(std::chrono::hours::max()));
  EXPECT_TRUE(launch.done());
  EXPECT_THAT(contents(x), Each(1));
}

TEST(Async, KeepsProgramOrderWithCallsAndAccessors) {
  const View<int> x("x", 3);
  const auto kept = x.host();
  const Graph graph = capture([&] {
    on_host({}, {x}, [] { std::this_thread::sleep_for(2ms); });
    parallel_for("add", 3, [=](Index i) { x(i) += 1; });
  });
  fill(x, 1);
  graph.launch_async();
  parallel_for("scale", 3, [=](Index i) { x(i) *= 10; });
  graph.launch_async();
  graph.launch();
  graph.launch_async();
  EXPECT_EQ(kept(0), 23);
}

TEST(Async, IndependentLaunchesAndLooksDoNotWait) {
  const View<int> x("x", 1), y("y", 1);
  const Flag closed, open;
  open.raise();
  const PendingLaunch stuck = gated_increment(x, closed).launch_async();
  gated_increment(y, open).launch_async();
  EXPECT_THAT(contents(y), Each(1));
  EXPECT_FALSE(stuck.done());
  closed.raise();
  fence();
  EXPECT_TRUE(stuck.done());
}

TEST(Async, SixteenMayBeInFlightAndTheNextWaits) {
  const View<int> x("x", 1);
  const Flag gate, returned;
  const Graph graph = gated_increment(x, gate);
  for (int k = 0; k < 16; ++k) graph.launch_async();
  std::thread launcher([&] {
    graph.launch_async();
    returned.raise();
  });
  EXPECT_FALSE(returned.wait(0.02));
  gate.raise();
  launcher.join();
  EXPECT_THAT(contents(x), Each(17));
}

TEST(Async, AnExceptionReachesItsOwnLaunchAndTheGraphStaysUsable) {
  const View<int> x("x", 1), y("y", 1);
  const Graph graph = capture([&] {
    on_host({}, {x}, [=, calls = 0]() mutable {
      if (++calls % 2 == 0) throw std::range_error("even");
      x.host()(0) = calls;
    });
    deep_copy(y, x);
  });
  const std::array launches{graph.launch_async(), graph.launch_async(), graph.launch_async()};
  fence();
  launches[0].wait();
  EXPECT_THROW(launches[1].wait(), std::range_error);
  EXPECT_THROW((void)launches[1].wait_for(1s), std::range_error);
  launches[2].wait();
  EXPECT_THAT(contents(y), Each(3));

  EXPECT_THROW(graph.launch(), std::range_error);
  EXPECT_THAT(error_of([&] { contents(y); }), HasSubstr("even"));
  graph.launch();
  EXPECT_THAT(contents(y), Each(5));
}

TEST(Async, AFailureThatNobodyWaitsForReachesTheNextFence) {
  capture([] { on_host({}, {}, [] { throw std::range_error("lost"); }); }).launch_async();
  EXPECT_THROW(fence(), std::range_error);
  fence();
}

TEST(Async, ManyThreadsLaunchRotatingGraphsAtOnce) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      const View<int> u("u", 20000), v("v", 20000);
      const Graph step = capture([&] {
        parallel_for("next", u.size(), [=](Index i) { v(i) = u(i) + 1; });
        rotate(u, v);
      });
      for (int k = 0; k < 21; ++k) step.launch_async();
      EXPECT_EQ(sum_of(u).get(), 21 * 20000);
    });
  }
}

}  // namespace
