#include "helpers.hpp"

namespace {

/// Reverses `from` into `to` through a temporary, and adds one.
Graph reverser(const View<double>& to, const View<double>& from) {
  return capture([&] {
    const View<double> between("between", to.size());
    parallel_for("add", to.size(), [=](Index i) { between(i) = from(i) + 1; });
    parallel_for("reverse", to.size(), [=](Index i) { to(i) = between(to.size() - 1 - i); });
  });
}

TEST(Update, PointsAGraphAtOtherViews) {
  const View<double> x = iota("x", 3), y("y", 3), longer = iota("longer", 6);
  const Graph graph = reverser(y, x);
  graph.update({{x, View<const double>(longer.slice(3, 6))}});
  graph.launch();
  EXPECT_THAT(contents(y), ElementsAre(6, 5, 4));
  graph.update({{longer.slice(3, 6), y}, {y, x}});
  graph.launch();
  EXPECT_THAT(contents(x), ElementsAre(5, 6, 7));
}

TEST(Update, SlicesAndCallbacksFollowTheirView) {
  const View<double> x("x", 4);
  const Graph graph = capture([&] {
    fill(x.slice(1, 3), 1);
    on_host({}, {x}, [=] { x.slice(2, 4).host()(1) = 9; });
  });
  std::array<double, 5> mine{};
  graph.update({{x, View<double>::wrap(mine.data() + 1, 4)}});
  graph.launch();
  EXPECT_THAT(mine, ElementsAre(0, 0, 1, 1, 9));
  EXPECT_THAT(contents(x), Each(0));
}

TEST(Update, NewAliasingIsAnalysedAgain) {
  const View<double> x = iota("x", 64), y("y", 64);
  const Graph graph = capture([&] {
    const View<double> shifted("shifted", 64);
    parallel_for("read", 63, [=](Index i) { shifted(i) = x(i); });
    parallel_for("write", 63, [=](Index i) { y(i + 1) = shifted(i); });
  });
  expect_fusion(graph, 2, 1, 1);
  graph.update({{y, x}});
  expect_fusion(graph, 2, 2);
  graph.launch();
  EXPECT_EQ(sum_of(x).get(), 62 * 63 / 2);
}

TEST(Update, LeavesAParentsCopyAlone) {
  const View<double> x = iota("x", 3), y("y", 3), z("z", 3);
  const Graph child = reverser(y, x);
  const Graph parent = capture([&] { child.launch(); });
  child.update({{y, z}});
  std::jthread([&] { child.launch(); }).join();
  EXPECT_THAT(contents(y), Each(0));
  const std::jthread beside([&] { child.launch(); });
  parent.launch();
  EXPECT_THAT(contents(y), ElementsAre(3, 2, 1));
}

TEST(Update, ARefusalChangesNothing) {
  const View<double> x = iota("x", 3), y("y", 3), other("other", 3);
  const Graph graph = capture([&] { deep_copy(y, x); });
  const auto refusal = [&](const std::vector<Replacement>& views) {
    return error_of([&] { graph.update(views); });
  };
  EXPECT_THAT(refusal({{x, View<double>("long", 4)}}), HasSubstr("differ in shape"));
  EXPECT_THAT(refusal({{y, other}, {other, x}}), HasSubstr("does not use \"other\""));
  EXPECT_THAT(refusal({{x, other}, {x, other}}), HasSubstr("replaced twice"));
  EXPECT_THAT(refusal({{x.slice(0, 2), other.slice(0, 2)}}), HasSubstr("only partly inside"));
  EXPECT_THAT(refusal({{y, View<const double>(other)}}), HasSubstr("read-only"));
  EXPECT_THAT(refusal({{y, x}}), HasSubstr("would overlap"));
  EXPECT_THAT(refusal({{y, View<double>()}}), HasSubstr("empty"));
  graph.launch();
  EXPECT_THAT(contents(y), ElementsAre(0, 1, 2));
}

}  // namespace
