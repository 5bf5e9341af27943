#include "helpers.hpp"

namespace {

TEST(Copy, CopiesAndFillsOfAnyRank) {
  const View<float, 2> a("a", 2, 2), b("b", 2, 2);
  fill(a, 3);
  fill(a.slice(1, 2), Scalar<int>(4) * 2);
  deep_copy(b, View<const float, 2>(a));
  EXPECT_THAT(contents(b), ElementsAre(3, 3, 8, 8));
}

TEST(Copy, OverlappingViewsMoveAsMemmoveWould) {
  const View<double> x = iota("x", 40);
  deep_copy(x.slice(1, 40), x.slice(0, 39));
  EXPECT_EQ(sum_of(x).get(), 38 * 39 / 2);
  std::array data{1, 2, 3, 4};
  deep_copy(View<int>::wrap(data.data() + 1, 3), View<int>::wrap(data.data(), 3));
  EXPECT_THAT(data, ElementsAre(1, 1, 2, 3));
}

TEST(Copy, MisuseIsNamed) {
  const View<double> x("x", 4), y("y", 5);
  EXPECT_THAT(error_of([&] { deep_copy(x, y); }), HasSubstr("\"x\" and \"y\" differ in shape"));
  EXPECT_THAT(error_of([&] { rotate(x, y); }), HasSubstr("differ in shape"));
  EXPECT_THAT(error_of([&] { rotate(y.slice(0, 3), y.slice(2, 5)); }), HasSubstr("overlap"));
  EXPECT_THAT(error_of([&] { rotate(x, x); }), HasSubstr("overlap"));
  EXPECT_THAT(error_of([] { fill(View<int>(), 1); }), HasSubstr("empty"));
}

/// Fibonacci numbers, in three buffers.
void expect_fibonacci(const View<int>& older, const View<int>& old, const View<int>& next) {
  fill(older, 0);
  fill(old, 1);
  const Variable<int> left("left");
  const Graph graph = capture([&] {
    const Variable<bool> running("running", left > 0);
    repeat_while(running, [&] {
      parallel_for("add", next.size(), [=](Index i) { next(i) = old(i) + older(i); });
      rotate(older, old, next);
      left -= 1;
      running.set(left > 0);
    });
  });
  const Graph reader = capture([&] { deep_copy(next, old); });
  const auto kept = old.host_read();
  for (const auto& [steps, expected] : {std::pair(0, 1), {1, 1}, {2, 3}, {3, 13}, {4, 89}}) {
    left.set(steps);
    graph.launch();
    reader.launch();
    EXPECT_EQ(kept(0), expected);
    EXPECT_THAT(contents(next), Each(expected));
  }
}

TEST(Rotate, RunsAnyNumberOfSteps) {
  expect_fibonacci(View<int>("a", 9), View<int>("b", 9), View<int>("c", 9));
}

TEST(Rotate, WrappedAndPinnedMemoryStaysWhereItIs) {
  std::vector<int> mine(10);
  const View<int> pinned("pinned", 9);
  const Pin<int> pin = pinned.pin();
  expect_fibonacci(pinned, View<int>::wrap(mine.data() + 1, 9), View<int>("c", 9));
  EXPECT_EQ(mine[9], 89);
  EXPECT_EQ(pin.data()[0], 55);
}

TEST(Rotate, SlicesOfOneView) {
  const View<int> all("all", 27);
  expect_fibonacci(all.slice(0, 9), all.slice(9, 18), all.slice(18, 27));
}

TEST(Rotate, WholeViewsExchangeTheirMemory) {
  const View<int> a = view_of<int>("a", {1}), b = view_of<int>("b", {2});
  const int* memory_of_b = b.host_read().data();
  rotate(a, b);
  EXPECT_EQ(a.host_read().data() == memory_of_b, optimising());
  EXPECT_THAT(contents(a), Each(2));
}

TEST(Rotate, CallbacksSeeTheContentsOfTheMoment) {
  const View<int> a = view_of<int>("a", {1}), b = view_of<int>("b", {2});
  const auto kept = a.host_read();
  const int* pinned = nullptr;
  std::vector<int> seen;
  const Graph graph = capture([&] {
    repeat(2, [&] {
      rotate(a, b);
      on_host({a}, {}, [&] { seen.push_back(pinned ? *pinned : 10 * kept(0) + a.host_read()(0)); });
    });
  });
  EXPECT_EQ(kept(0), 1);
  graph.launch();
  const Pin<int> pin = a.pin();
  pinned = pin.data();
  graph.launch();
  EXPECT_THAT(seen, ElementsAre(22, 11, 2, 1));
}

}  // namespace
