// A forked child works, or gets an error, whatever the other threads were doing.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "helpers.hpp"

namespace {

/// Runs `body`, with its expectations, in a child. A hang ends it.
template <class Body>
void in_child(const Body& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

void add_one(const View<int>& x) {
  parallel_for("add", x.size(), [=](Index i) { x(i) += 1; });
}

/// Work that adds two to a view, and stops halfway until it is let go.
struct Halfway {
  void record(const View<int>& x) const {
    add_one(x);
    on_host({}, {x}, [*this] {
      reached.raise();
      let_go.wait();
    });
    add_one(x);
  }

  Flag reached, let_go;
};

void expect_unfinished_until_overwritten(const View<int>& x) {
  EXPECT_THAT(error_of([&] { contents(x); }), HasSubstr("forked while"));
  EXPECT_THAT(error_of([&] { sum_of(x).get(); }), HasSubstr("forked while"));
  fill(x, 5);
  add_one(x);
  EXPECT_THAT(contents(x), Each(6));
}

class Fork : public testing::Test {
  void SetUp() override {
    if (on_gpu()) GTEST_SKIP() << "CUDA does not work in a child";
  }
};

TEST_F(Fork, AChildRunsWhatWasPendingAndHasItsOwnThreads) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer takes the child's new thread for one of the parent's";
#endif
  const View<int> x("x", 1 << 18);
  const Graph graph = capture([&] { add_one(x); });
  graph.launch_async().wait();
  add_one(x);
  in_child([&] {
    graph.launch();
    if (concurrent()) {
      const std::filesystem::directory_iterator threads("/proc/self/task");
      EXPECT_GE(std::distance(threads, {}), system_info().threads);
    }
    graph.launch_async().wait();
    std::thread([&] { add_one(x); }).join();
    in_child([&] { EXPECT_EQ(sum_of(x).get(), 5 << 18); });
  });
  EXPECT_EQ(sum_of(x).get(), 2 << 18);
}

TEST_F(Fork, LaunchesInFlightFailInTheChildAlone) {
  const View<int> x("x", 100), copy("copy", 100), other("other", 100);
  const Halfway work;
  const PendingLaunch running = capture([&] { work.record(x); }).launch_async();
  const PendingLaunch waiting = capture([&] { deep_copy(copy, x); }).launch_async();
  work.reached.wait();
  in_child([&] {
    EXPECT_THAT(error_of([&] { running.wait(); }), HasSubstr("forked while"));
    EXPECT_THAT(error_of([&] { waiting.wait(); }), HasSubstr("forked while"));
    capture([&] { add_one(other); }).launch_async().wait();
    EXPECT_THAT(contents(other), Each(1));
    expect_unfinished_until_overwritten(x);
    expect_unfinished_until_overwritten(copy);
    fence();
  });
  work.let_go.raise();
  EXPECT_THAT(contents(copy), Each(2));
}

TEST_F(Fork, HalfWrittenMemoryFailsHoweverItIsWrapped) {
  std::vector<int> memory(100);
  const Halfway work;
  const PendingLaunch launch = capture([&] { work.record(wrap(memory)); }).launch_async();
  work.reached.wait();
  in_child([&] {
    EXPECT_THAT(error_of([] { fence(); }), HasSubstr("forked while"));
    expect_unfinished_until_overwritten(wrap(memory));
    EXPECT_EQ(sum_of(wrap(memory)).get(), 600);
  });
  work.let_go.raise();
  launch.wait();
}

TEST_F(Fork, WhileAnotherThreadIsInAGraph) {
  const View<int> x("x", 100);
  const Halfway work;
  Graph graph = capture([&] { work.record(x); });
  std::thread other([&] { graph.launch(); });
  work.reached.wait();
  in_child([&] {
    EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("capture it again"));
    graph = {};
    expect_unfinished_until_overwritten(x);
  });
  work.let_go.raise();
  other.join();
  EXPECT_THAT(contents(x), Each(2));
}

TEST_F(Fork, WhileAnotherThreadRunsItsPendingWork) {
  const View<int> x("x", 100);
  const Halfway work;
  std::thread other([&] { deferred([&] { work.record(x); }); });
  work.reached.wait();
  in_child([&] {
    fence();
    expect_unfinished_until_overwritten(x);
  });
  work.let_go.raise();
  other.join();
  EXPECT_THAT(contents(x), Each(2));
}

TEST_F(Fork, WhileAnotherThreadCompilesAndLaunches) {
  const auto count_in_steps = [](int steps) {
    const View<int> x("x", 1);
    parallel_for("count", 2000, [=](Index i) {
      Val<int> term = cast<int>(i >= 0);
      for (int step = 0; step < steps; ++step) term = term * term;
      atomic_add(x(0), term);
    });
    return contents(x)[0];
  };
  std::atomic<bool> done{false};
  std::thread other([&] {
    for (int steps = 0; !done; ++steps) EXPECT_EQ(count_in_steps(steps % 40), 2000);
  });
  for (int k = 0; k < 10; ++k) in_child([&] { EXPECT_EQ(count_in_steps(41), 2000); });
  done = true;
  other.join();
}

TEST_F(Fork, FromAHostStep) {
  const View<int> x("x", 3);
  const Graph graph = capture([&] {
    add_one(x);
    on_host({x}, {}, [=] { in_child([&] { EXPECT_THAT(contents(x), Each(1)); }); });
    fill(x, 0);
  });
  graph.launch();
  graph.launch_async().wait();
}

}  // namespace
