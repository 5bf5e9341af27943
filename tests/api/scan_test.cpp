#include <complex>
#include <numeric>

#include "helpers.hpp"

namespace {

template <class T, class Reducer = Sum<T>>
Scalar<T> inclusive_sum(const View<T>& to, const View<T>& from) {
  return parallel_scan("scan", from.size(), Reducer{}, [=](Index i, Val<T>& partial, bool final) {
    partial += from(i);
    if (final) to(i) = partial;
  });
}

TEST(Scan, ExclusiveBeforeTheUpdateAndInclusiveAfterAtAnySize) {
  for (const int n : {0, 1, 17, 128, 129, 100'003}) {
    const View<std::int64_t> x = iota<std::int64_t>("x", n), before("before", n), after("after", n);
    const auto total =
        parallel_scan("scan", n, Sum<std::int64_t>{}, [=](Index i, auto& partial, bool final) {
          if (final) before(i) = partial;
          partial += x(i);
          if (final) after(i) = partial;
        });
    std::vector<std::int64_t> expected = contents(x);
    std::exclusive_scan(expected.begin(), expected.end(), expected.begin(), std::int64_t{0});
    EXPECT_TRUE(contents(before) == expected);
    std::ranges::transform(expected, contents(x), expected.begin(), std::plus());
    EXPECT_TRUE(contents(after) == expected);
    EXPECT_EQ(total.get(), std::int64_t{n} * (n - 1) / 2);
  }
}

// A scan runs as two kernels, which number their instructions differently.
TEST(Scan, ReadsEveryOtherElementWhateverItStoresFirst) {
  constexpr int n = 100'003;
  const View<int> x = iota<int>("x", 2 * n), out("out", n);
  const View<std::int64_t> wide("wide", n);
  for (int stores = 0; stores < 6; ++stores) {
    parallel_scan("scan", n, Sum<int>{}, [=](Index i, Val<int>& partial, bool final) {
      Index square = i;
      for (int k = 0; k < stores; ++k) square = square * i;
      if (final) wide(i) = square;
      partial += x(2 * i) & 15;
      if (final) out(i) = partial;
    });
    std::vector<int> expected(n);
    for (int i = 0, sum = 0; i < n; ++i) expected[i] = sum += 2 * i & 15;
    EXPECT_TRUE(contents(out) == expected) << stores;
  }
}

TEST(Scan, AFloatingTotalIsTheLastInclusiveValue) {
  const View<double> x("x", 50'001);
  fill(x, 0.1);
  const double total = inclusive_sum(x, x).get();
  EXPECT_EQ(total, contents(x).back());
  EXPECT_NEAR(total, 5000.1, 1e-8);
  EXPECT_TRUE(std::ranges::is_sorted(contents(x)));
}

TEST(Scan, CompactionFusesWithItsTestAndSizesTheNextLoop) {
  constexpr int n = 90'000;
  const View<int> x = iota<int>("x", n), packed("packed", n);
  Scalar<int> count;
  run_expecting(3, 2, 1, [&] {
    const View<bool> keep("keep", n);
    parallel_for("test", n, [=](Index i) { keep(i) = (x(i) & 3) == 1; });
    count = parallel_scan("pack", n, Sum<int>{}, [=](Index i, Val<int>& place, bool final) {
      if_(keep(i), [&] {
        if (final) packed(place) = x(i);
        ++place;
      });
    });
    parallel_for("check", count, [=](Index k) { packed(k) -= 4 * k; });
  });
  EXPECT_EQ(count.get(), n / 4);
  EXPECT_THAT(contents(packed.slice(0, n / 4)), Each(1));
  EXPECT_EQ(sum_of(packed).get(), n / 4);
}

TEST(Scan, ABodyMayReadWhatItHasJustStored) {
  constexpr int n = 40'000;
  const View<int> t("t", 2 * n), which("which", n), out("out", n);
  const auto total = parallel_scan("scan", n, Sum<int>{}, [=](Index i, auto& partial, bool) {
    t(2 * i + which(i)) = 3;
    partial += t(2 * i);
    out(i) = partial;
  });
  EXPECT_EQ(total.get(), 3 * n);
  EXPECT_EQ(out.host()(n / 2), 3 * (n / 2 + 1));
}

TEST(Scan, RunningMaximumAndComplexSums) {
  const View<float> x = view_of<float>("x", {-3, -5, -1, -2});
  const auto top = parallel_scan("top", 4, Max<float>{}, [=](Index i, auto& m, bool) {
    if_(x(i) > m, [&] { m = x(i); });
    x(i) = m;
  });
  EXPECT_THAT(contents(x), ElementsAre(-3, -3, -1, -1));
  EXPECT_EQ(top.get(), -1);

  using Complex = std::complex<double>;
  const View<Complex> z("z", 30'000);
  parallel_scan("z", z.size(), Sum<Complex>{}, [=](Index i, auto& partial, bool) {
    z(i) = partial;
    partial += Complex(1, -2);
  });
  EXPECT_EQ(z.host()(29'999), Complex(29'999, -2 * 29'999));
}

TEST(Scan, FromSeveralThreadsAtOnce) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      const View<int> ones("ones", 10'000);
      fill(ones, 1);
      inclusive_sum(ones, ones);
      EXPECT_EQ(sum_of(ones).get(), 10'000 * 10'001 / 2);
    });
  }
}

TEST(Scan, ThePartialResultMayChangeOnlyByItsOperation) {
  EXPECT_THAT(error_of([] {
                parallel_scan("scan", 4, Sum<int>{},
                              [](Index, auto& partial, bool) { partial = 2 * partial + 1; });
              }),
              HasSubstr("sum += value"));
}

TEST(Scan, UpdatesThatCannotBeRegroupedGiveWhatOneLoopWould) {
  constexpr int n = 100'000;
  const auto total = [=](auto reducer, auto update) {
    return parallel_scan("scan", n, reducer,
                         [=](Index i, auto& partial, bool) { update(i, partial); })
        .get();
  };
  EXPECT_EQ(total(Sum<int>{}, [](Index i, auto& p) { p += select((i & 1) == 0, 2.5, -0.5); }),
            n / 2);
  EXPECT_EQ(total(Max<int>{},
                  [=](Index i, auto& p) {
                    if_(i == 70'000, [&] { p = 0; }, [&] { p = max(p, cast<int>(n - i)); });
                  }),
            n - 70'001);
  EXPECT_EQ(total(Prod<int>{},
                  [](Index i, auto& p) { if_((i & 1) == 0, [&] { p *= 3; }, [&] { p /= 3; }); }),
            1);
}

}  // namespace
