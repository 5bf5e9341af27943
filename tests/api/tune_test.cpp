#include <numeric>

#include "helpers.hpp"

namespace {

using ::testing::Contains;
using ::testing::Field;
using ::testing::Not;

class Tuning : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!fusing() || !optimising()) GTEST_SKIP() << "passes are off";
  }

  static TuneReport tuned(const Graph& graph) {
    TuneReport report = graph.tune({.budget_seconds = 4});
    EXPECT_EQ(report.failures.total(), 0) << report.text;
    EXPECT_FALSE(report.space.empty()) << report.text;
    return report;
  }
};

TEST_F(Tuning, AnInPlaceLoopOnAliasedMemoryTakesEffectOnce) {
  std::vector<double> memory(3001, 1);
  const auto low = View<double>::wrap(memory.data() + 1, 2000),
             high = View<double>::wrap(memory.data() + 1001, 2000);
  const Variable<double> total("total");
  const Graph graph = capture([&] {
    parallel_for("add", 2000, [=](Index i) { low(i) += 1; });
    parallel_for("triple", 2000, [=](Index i) { high(i) *= 3; });
    total += parallel_reduce("sum", 2000, Sum<double>{},
                             [=](Index i, Val<double>& sum) { sum += low(i); });
  });
  tuned(graph);
  EXPECT_THAT(memory, Each(1));
  EXPECT_EQ(total.get(), 0);
  graph.launch();
  EXPECT_EQ(total.get(), 2000 + 6000);
  EXPECT_EQ(memory.back(), 3);
}

TEST_F(Tuning, NoCallbackFiresAndALoopWithNoEndIsCutShort) {
  const View<double, 2> u("u", 100, 200), v("v", 100, 200);
  const Variable<bool> running("running", true);
  int calls = 0;
  const Graph graph = capture([&] {
    repeat_while(running, [&] {
      repeat(3, [&] {
        parallel_for("sweep", MDRange<2>({1, 1}, {99, 199}),
                     [=](Index i, Index j) { v(i, j) = u(i - 1, j) + u(i + 1, j) + 1; });
        rotate(u, v);
      });
      launch_native("native", {u}, {v}, [&] { ++calls; });
      on_host({}, {running}, [&] { running.set(++calls < 4); });
    });
  });
  EXPECT_THAT(tuned(graph).space, Contains(Field(&TuneKnob::name, "k0.depth")));
  EXPECT_EQ(calls, 0);
  graph.launch();
  EXPECT_EQ(calls, 4);
  EXPECT_EQ(u.host()(50, 50), 63);
}

TEST_F(Tuning, LoopsMeetWhatSkippedStepsLastWrote) {
  const View<double> y("y", 50000);
  const Graph graph = capture([&] {
    const View<int> places("places", y.size());
    const Variable<int> count("count");
    on_host({}, {places, count}, [=] {
      std::iota(places.host().begin(), places.host().begin() + 50000, 1);
      count.set(50000);
    });
    parallel_for("scatter", 50000, [=](Index i) { y(places(i) - 1) = sqrt(cast<double>(i)); });
    parallel_for("shift", 1, [=](Index) { y(count() - 1) += 1; });
  });
  graph.launch();
  EXPECT_THAT(tuned(graph).text, Not(HasSubstr("failed")));
}

TEST_F(Tuning, WhatCannotBeCheckedIsNotVaried) {
  const View<double> x = iota("x", 50000), bins("bins", 7), doubled("doubled", 7), y("y", 40000);
  const Graph graph = capture([&] {
    parallel_for("count", x.size(), [=](Index i) { atomic_add(bins(i % 7), sqrt(x(i))); });
    parallel_for("double", 7, [=](Index i) { doubled(i) = 2 * bins(i); });
    parallel_for("root", y.size(), [=](Index i) { y(i) = sqrt(x(i)); });
  });
  EXPECT_THAT(tuned(graph).space, Each(Field(&TuneKnob::loops, "root")));
}

TEST_F(Tuning, APinnedConfigIsFollowedAndSurvivesAnUpdate) {
  const View<double> x = iota("x", 1000), y("y", 1000), z("z", 1000), other("other", 1000);
  const Graph graph = capture([&] {
    parallel_for("first", 1000, [=](Index i) { y(i) = x(i) + 1; });
    parallel_for("second", 1000, [=](Index i) { z(i) = y(i) * y(i); });
  });
  graph.configure(" k1.lanes=1\tk1.cut=1 k7.threads=2 lanes=16");
  graph.update({{z, other}});
  EXPECT_EQ(graph.config(), "lanes=16 k1.cut=1 k1.lanes=1 k7.threads=2");
  EXPECT_THAT(graph.explain(), AllOf(HasSubstr("vectors of 16"), HasSubstr("scalar code"),
                                     HasSubstr("the config cuts here")));
  graph.launch();
  EXPECT_EQ(other.host()(9), 100);
  graph.configure("");
  EXPECT_EQ(graph.stats().kernels, 1);
  EXPECT_THAT(graph.explain(), Not(HasSubstr("config")));
}

TEST(Configs, ABadOneIsAnErrorThatChangesNothing) {
  const Graph graph = capture([] {});
  graph.configure("depth=2");
  for (const auto& [config, cause] : {std::pair("lanes", "knob=value"),
                                      {"k0.speed=2", "there are: cut inline"},
                                      {"lanes=3", "a power of two from 1 to 16"},
                                      {"rows=0", "from 1"},
                                      {"c0.lanes=2", "k0.lanes"},
                                      {"k-1.lanes=2", "k0.lanes"},
                                      {".lanes=2", "k0.lanes"},
                                      {"algorithm=best", "allpairs"}})
    EXPECT_THAT(error_of([&, text = config] { graph.configure(text); }), HasSubstr(cause));
  EXPECT_EQ(graph.config(), "depth=2");
  EXPECT_THAT(error_of([&] { graph.tune({.budget_seconds = -1}); }), HasSubstr("budget"));
}

}  // namespace
