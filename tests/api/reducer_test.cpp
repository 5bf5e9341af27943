#include <complex>
#include <limits>

#include "helpers.hpp"

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double no_number = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t nowhere = std::numeric_limits<std::int64_t>::max();

/// The least value and its place, then the greatest.
auto extremes(const View<double>& x) {
  const auto [least, greatest] =
      parallel_reduce("both", x.size(), std::tuple{MinLoc<double>{}, MaxLoc<double>{}},
                      [=](Index i, auto& low, auto& high) {
                        low = min(low, {x(i), i});
                        high = max(high, {x(i), i});
                      });
  return std::tuple(least.val.get(), least.loc.get(), greatest.val.get(), greatest.loc.get());
}

TEST(Locating, RightAtTheEdges) {
  EXPECT_EQ(extremes(view_of("x", {-3, -1, -2})), std::tuple(-3, 0, -1, 1));
  EXPECT_EQ(extremes(view_of("x", {})), std::tuple(infinity, nowhere, -infinity, nowhere));
  EXPECT_EQ(extremes(view_of("x", {infinity, infinity})), std::tuple(infinity, 0, infinity, 0));
  EXPECT_EQ(extremes(view_of("x", {no_number, 2, no_number, 1})), std::tuple(1, 3, 2, 1));
  EXPECT_EQ(extremes(view_of("x", {no_number})), std::tuple(infinity, nowhere, -infinity, nowhere));
}

TEST(Locating, TheLowestIndexWinsAcrossLanesBlocksAndThreads) {
  const View<double> x("x", 100'000);
  parallel_for("set", x.size(), [=](Index i) { x(i) = (i + 4000) % 4099; });
  EXPECT_EQ(extremes(x), std::tuple(0, 99, 4098, 98));
  const auto [value, place] =
      parallel_reduce("as in Kokkos", x.size(), MinLoc<int>{}, [=](Index i, ValLoc<int>& m) {
        if_(x(i) < m.val, [&] {
          m.val = x(i);
          m.loc = i;
        });
      });
  EXPECT_EQ(std::pair(value.get(), place.get()), std::pair(0, std::int64_t{99}));
}

TEST(Reducers, LogicalAndBitwise) {
  const auto reduce = [](int n) {
    const auto [all, any, common, seen, odd] = parallel_reduce(
        "bits", n,
        std::tuple{LogicalAnd{}, LogicalOr{}, BitAnd<std::uint8_t>{}, BitOr<int>{},
                   BitXor<std::int64_t>{}},
        [](Index i, auto& every, auto& some, auto& both, auto& either, auto& parity) {
          every &= i != 700;
          some |= i == 700;
          both &= i | 0x11;
          either |= i;
          parity ^= i;
        });
    return std::tuple(all.get(), any.get(), common.get(), seen.get(), odd.get());
  };
  EXPECT_EQ(reduce(0), std::tuple(true, false, 255, 0, 0));
  EXPECT_EQ(reduce(6), std::tuple(true, false, 0x11, 7, 1));
  EXPECT_EQ(reduce(40'001), std::tuple(false, true, 0x11, 65'535, 40'000));
}

TEST(Reducers, ArraysTakeIndicesThatAreData) {
  const auto [counts, tops] = parallel_reduce(
      "arrays", 1000, std::tuple{Sum<std::array<int, 3>>{}, Max<std::array<double, 2>>{}},
      [](Index i, auto& count, auto& top) {
        count(i % 3) += 1;
        top[0] = max(top[0], -1 - i);
      });
  EXPECT_EQ(std::tuple(counts[0].get(), counts[1].get(), counts[2].get()),
            std::tuple(334, 333, 333));
  EXPECT_EQ(std::pair(tops[0].get(), tops[1].get()), std::pair(-1.0, -infinity));
}

struct Box {
  std::array<Val<float>, 2> low, high;
  Val<std::int64_t> count;
};

struct Bounding {
  using value_type = Box;
  float far;

  [[nodiscard]] Box init() const { return {{far, far}, {-far, -far}, 0}; }
  void join(Box& into, const Box& from) const {
    for (int d = 0; d < 2; ++d) {
      into.low[d] = min(into.low[d], from.low[d]);
      if_(from.high[d] > into.high[d], [&] { into.high[d] = from.high[d]; });
    }
    into.count += from.count;
  }
};

TEST(Reducers, YourOwnFuseWithOthers) {
  for (const int n : {0, 70'000}) {
    std::tuple<std::array<Scalar<float>, 2>, std::array<Scalar<float>, 2>, Scalar<std::int64_t>>
        box;
    ScalarLoc<int> least;
    run_expecting(2, 1, 0, [&] {
      least = parallel_reduce("least", n, MinLoc<int>{},
                              [](Index i, auto& m) { m = min(m, {abs(i - 9), i}); });
      box = parallel_reduce("box", n, Bounding{1e9},
                            [](Index i, Box& b) { Bounding{}.join(b, {{i, -i}, {i, -i}, 1}); });
    });
    const auto& [low, high, count] = box;
    EXPECT_EQ(low[1].get(), n > 0 ? 1 - n : 1e9);
    EXPECT_EQ(high[0].get(), n > 0 ? n - 1 : -1e9);
    EXPECT_EQ(count.get(), n);
    EXPECT_EQ(least.loc.get(), n > 0 ? 9 : nowhere);
  }
}

struct Peeking {
  using value_type = Val<double>;
  View<double> table;

  [[nodiscard]] Val<double> init() const { return 0; }
  void join(Val<double>& into, const Val<double>& from) const { into += from * table(0); }
};

TEST(Reducers, AJoinMayNotTouchMemory) {
  EXPECT_THAT(error_of([] {
                parallel_reduce("peek", 4, Peeking{iota("table", 1)},
                                [](Index, auto& sum) { sum += 1; });
              }),
              HasSubstr("only their arguments"));
}

TEST(Reducers, ComplexSumAndProduct) {
  using Complex = std::complex<double>;
  const auto [sum, product] = parallel_reduce(
      "both", 1001, std::tuple{Sum<Complex>{}, Prod<Complex>{}}, [](Index i, auto& s, auto& p) {
        s += Val<Complex>(1, i);
        p *= Complex(0, 1);
      });
  EXPECT_EQ(sum.get(), Complex(1001, 500'500));
  EXPECT_EQ((product * 2 + 1).get(), Complex(1, 2));
}

TEST(Locating, ItsAccumulatorMayNotBeCopiedOrShown) {
  const View<double> x = iota("x", 4);
  const auto refusal = [](auto body) {
    return error_of([&] { parallel_reduce("least", 4, MinLoc<double>{}, body); });
  };
  EXPECT_THAT(refusal([=](Index i, auto& m) {
                auto copy = m;
                copy = min(copy, {x(i), i});
              }),
              HasSubstr("never changed"));
  EXPECT_THAT(refusal([=](Index i, auto& m) {
                m = min(m, {x(i), i});
                x(i) = m.val;
              }),
              HasSubstr("partial result"));
}

}  // namespace
