#include <memory>

#include "helpers.hpp"

namespace {

template <class T>
class ViewOf : public testing::Test {};
using ElementTypes =
    testing::Types<bool, char, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, int,
                   unsigned, long long, std::uint64_t, float, double>;
TYPED_TEST_SUITE(ViewOf, ElementTypes);

TYPED_TEST(ViewOf, StartsAtZeroAndKeepsWhatLoopsStore) {
  using T = TypeParam;
  const View<T> x("x", 37);
  EXPECT_THAT(contents(x), Each(T{}));
  parallel_for("set", Range(1, 36), [=](Index i) { x(i) = i % 3; });
  for (int k = 0; k < 37; ++k) EXPECT_EQ(x.host()(k), static_cast<T>(k == 36 ? 0 : k % 3));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.host().data()) % 64, 0U);
}

TEST(View, IsRowMajor) {
  const View<int, 4> x("x", 2, 3U, std::size_t{4}, short{5});
  EXPECT_EQ(x.size(), 120);
  EXPECT_EQ(x.extent(2), 4);
  EXPECT_EQ(x.label(), "x");
  parallel_for(
      "number", MDRange<4>({0, 0, 0, 0}, {2, 3U, std::size_t{4}, x.extent(3)}),
      [=](Index i, Index j, Index k, Index l) { x(i, j, k, l) = ((i * 3 + j) * 4 + k) * 5 + l; });
  EXPECT_EQ(contents(x), contents(iota<int>("expected", 120)));
  EXPECT_EQ(x.host()(1, 2, 3, 4), 119);
}

TEST(View, HasUpToEightDimensions) {
  std::vector<int> memory(384);
  const auto x = View<int, 8>::wrap(memory.data(), {2, 2, 2, 2, 2, 2, 2, 3});
  const MDRange<8> all({0, 0, 0, 0, 0, 0, 0, 0}, {2, 2, 2, 2, 2, 2, 2, 3});
  parallel_for(
      "mark", all, [=](Index a, Index b, Index c, Index d, Index e, Index f, Index g, Index h) {
        x(a, b, c, d, e, f, g, h) = (a * 64 + b * 32 + c * 16 + d * 8 + e * 4 + f * 2 + g) * 3 + h;
      });
  EXPECT_EQ(memory, contents(iota<int>("expected", 384)));
  const auto overrun = [=](Index a, Index b, Index c, Index d, Index e, Index f, Index g, Index h) {
    x(a, b, c, d, e, f, g, x(a, b, c, d, e, f, g, h) / 128) = 0;
  };
  memory[381] = 999;
  EXPECT_THAT(error_of([&] { parallel_for("overrun", all, overrun); }),
              HasSubstr("1, 1, 1, 1, 1, 1, 1, 0"));
}

TEST(View, SlicesShareMemoryAndIndexFromZero) {
  const View<int, 2> x("x", 4, 2);
  const auto row = x.slice(1, 4).slice(1, 2);
  parallel_for("set", 2, [=](Index j) { row(0, j) = j + 1; });
  EXPECT_THAT(contents(x), ElementsAre(0, 0, 0, 0, 1, 2, 0, 0));
  EXPECT_EQ(x.slice(3, 1).size(), 0);
  EXPECT_EQ(x.slice(4, 4).size(), 0);
}

TEST(View, EmptyViewsAndRangesDoNothing) {
  const View<double> none("none", 0);
  const View<double> x = iota("x", 3);
  parallel_for("zero", 0, [=](Index i) { none(i) = 1; });
  parallel_for("negative", -5, [=](Index i) { x(i) = 9; });
  parallel_for("backwards", Range(7, 2), [=](Index i) { x(i) = 9; });
  parallel_for("flat", MDRange<2>({0, 0}, {3, 0}), [=](Index i, Index) { x(i) = 9; });
  EXPECT_THAT(contents(x), ElementsAre(0, 1, 2));
  EXPECT_TRUE(contents(none).empty());
  EXPECT_EQ(View<double>().size(), 0);
}

TEST(View, RangesMayBeNegativeOrNearTheLimit) {
  const View<std::int64_t> x("x", 3);
  parallel_for("negative", Range(-3, 0), [=](Index i) { x(i + 3) = i; });
  EXPECT_THAT(contents(x), ElementsAre(-3, -2, -1));
  const auto count = parallel_reduce("top", Range(INT64_MAX - 200, INT64_MAX), Sum<std::int64_t>{},
                                     [](Index i, auto& sum) { sum += INT64_MAX - i; });
  EXPECT_EQ(count.get(), 200 * 201 / 2);
}

TEST(View, AKeptAccessorStaysInProgramOrder) {
  const View<double> x = iota("x", 4), y("y", 4);
  const auto host = x.host();
  parallel_for("double", 4, [=](Index i) { x(i) *= 2; });
  EXPECT_EQ(host(3), 6);
  parallel_for("copy", 4, [=](Index i) { y(i) = x(i); });
  host(3) = -1;
  EXPECT_THAT(contents(y), ElementsAre(0, 2, 4, 6));
  EXPECT_EQ(host.data()[3], -1);
}

TEST(View, APinMakesCallsFinishBeforeTheyReturn) {
  const View<double> x("x", 4);
  const auto pin = x.pin();
  const double* data = pin.data();
  parallel_for("set", 4, [=](Index i) { x(i) = i; });
  EXPECT_EQ(data[3], 3);
}

TEST(Wrap, CallsFinishBeforeTheyReturn) {
  const std::vector<double> in{1, 2, 3, 4};
  std::vector<double> out(4);
  const auto a = View<const double>::wrap(in.data(), in.size());
  const auto b = View<double, 2>::wrap(out.data(), 2, 2);
  parallel_for("copy", 4, [=](Index i) { b(i / 2, i % 2) = 2 * a(i); });
  EXPECT_THAT(out, ElementsAre(2, 4, 6, 8));
  repeat(2, [&] { parallel_for("add", 2, [=](Index i) { b(0, i) += 1; }); });
  EXPECT_THAT(out, ElementsAre(4, 6, 6, 8));
}

TEST(Wrap, DeferredWaitsUntilItsEndOrTheLastHandle) {
  std::vector<double> first(2), second(2);
  const auto a = View<double>::wrap(first.data(), 2);
  deferred([&] {
    parallel_for("a", 2, [=](Index i) { a(i) = 1; });
    EXPECT_EQ(first[0], 0);
    {
      const auto b = View<double>::wrap(second.data(), 2);
      parallel_for("b", 2, [=](Index i) { b(i) = 2; });
      EXPECT_EQ(second[0], 0);
    }
    EXPECT_EQ(second[0], 2);
    parallel_for("a again", 2, [=](Index i) { a(i) += 2; });
  });
  EXPECT_EQ(first[0], 3);
}

TEST(Wrap, DeferredFinishesItsWorkEvenIfItsBodyThrows) {
  std::vector<double> memory(2);
  const auto a = View<double>::wrap(memory.data(), 2);
  const auto body = [&] {
    parallel_for("a", 2, [=](Index i) { a(i) = 1; });
    throw Error("mine");
  };
  EXPECT_EQ(error_of([&] { deferred(body); }), "mine");
  EXPECT_THAT(memory, Each(1));
}

TEST(Wrap, AGraphKeepsTheOwnerAlive) {
  auto memory = std::make_shared<std::vector<double>>(3, 2.0);
  const std::weak_ptr<void> watch = memory;
  Scalar<double> total;
  Graph graph = capture([&] { total = sum_of(View<double>::wrap(memory->data(), 3, memory)); });
  memory.reset();
  graph.launch();
  EXPECT_EQ(total.get(), 6);
  EXPECT_FALSE(watch.expired());
  graph = {};
  EXPECT_TRUE(watch.expired());
}

TEST(Wrap, SeesPendingWorkOnTheViewThatOwnsTheMemory) {
  const View<double> x("x", 5);
  const auto alias = View<double>::wrap(x.host().data() + 1, 4);
  parallel_for("set", 5, [=](Index i) { x(i) = i; });
  EXPECT_EQ(sum_of(alias).get(), 10);
}

TEST(Wrap, PendingWorkRunsWhenABodyOrAGraphDropsTheLastHandle) {
  std::vector<double> memory(2);
  deferred([&] {
    repeat(2, [&] {
      const auto x = View<double>::wrap(memory.data(), 2);
      parallel_for("add", 2, [=](Index i) { x(i) += 1; });
    });
    EXPECT_THAT(memory, Each(2));
    {
      auto x = View<double>::wrap(memory.data(), 2);
      const Graph holder = capture([&] { sum_of(x); });
      parallel_for("set", 2, [=](Index i) { x(i) = 7; });
      x = {};
    }
    EXPECT_THAT(memory, Each(7));
  });
}

}  // namespace
