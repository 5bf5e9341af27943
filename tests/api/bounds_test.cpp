// Every access is proved in bounds or checked, and assert_ uses the same machinery.
#include "helpers.hpp"

namespace {

/// The error that the calls give once they run.
template <class Calls>
std::string failure_of(Calls calls) {
  return error_of([&] {
    calls();
    fence();
  });
}

TEST(Bounds, AGatherNamesTheLoopViewIndexAndIteration) {
  for (const std::int64_t bad : {-1LL, 1000LL, 2'000'000'000LL, -(1LL << 62)}) {
    const View<double> x("x", 1000), y("y", 1000);
    const View<std::int64_t> at = iota<std::int64_t>("at", 1000);
    at.host()(777) = bad;
    EXPECT_THAT(
        failure_of([&] { parallel_for("gather", 1000, [=](Index i) { y(i) = x(at(i)); }); }),
        AllOf(HasSubstr("[parallel_for \"gather\"] bounds_test.cpp:"),
              HasSubstr("iteration 777 reads \"x\" out of bounds: index " + std::to_string(bad) +
                        " in dimension 0, whose extent is 1000; this leaves \"y\" unfinished")));
    EXPECT_THAT(error_of([&] { y.host(); }), HasSubstr("holds no result"));
  }
}

TEST(Bounds, LoopsThatTraceAlikeKeepTheirOwnNames) {
  for (const std::string name : {"first", "second {}"}) {
    const View<int> x(name, 8), y("y", 8), at = view_of<int>("at", {0, 1, 2, 3, 4, 5, 6, 8});
    EXPECT_THAT(failure_of([&] { parallel_for(name, 8, [=](Index i) { y(i) = x(at(i)); }); }),
                AllOf(HasSubstr("[parallel_for \"" + name), HasSubstr("reads \"" + name + '"')));
  }
}

template <class T>
void expect_no_byte_outside_is_touched() {
  std::vector<double> memory(300, 7);
  const auto force = View<double>::wrap(memory.data() + 100, 100);
  const View<T> at = iota<T>("at", 100);
  at.host()(50) = 100;
  EXPECT_THAT(failure_of([&] { parallel_for("set", 100, [=](Index i) { force(at(i)) = 1; }); }),
              HasSubstr("iteration 50 writes"));
  at.host()(50) = static_cast<T>(-1);
  EXPECT_THAT(
      failure_of([&] { parallel_for("add", 100, [=](Index i) { atomic_add(force(at(i)), 1); }); }),
      HasSubstr("iteration 50 writes"));
  EXPECT_EQ(std::count(memory.begin(), memory.begin() + 100, 7), 100);
  EXPECT_EQ(std::count(memory.begin() + 200, memory.end(), 7), 100);

  at.host()(50) = 50;  // its own memory is the program's to mend
  std::fill_n(force.host().begin(), 100, 0);
  parallel_for("add", 100, [=](Index i) { force(at(i)) += 1; });
  EXPECT_THAT(contents(force), Each(1));
}

TEST(Bounds, AScatterTouchesNoByteOutsideItsView) {
  expect_no_byte_outside_is_touched<std::int8_t>();
  expect_no_byte_outside_is_touched<std::int32_t>();
  expect_no_byte_outside_is_touched<std::uint64_t>();
}

TEST(Bounds, AnAccessUnderABranchFailsOnlyIfItIsMade) {
  const View<double> x = iota("x", 100), y("y", 100);
  const auto shift = [=] {
    parallel_for("previous", 100, [=](Index i) { if_(x(i) > 0, [&] { y(i) = x(i - 1); }); });
  };
  shift();
  EXPECT_EQ(y.host()(99), 98);
  x.host()(0) = 1;
  EXPECT_THAT(failure_of(shift), HasSubstr("iteration 0 reads \"x\" out of bounds: index -1"));
}

TEST(Bounds, EachDimensionIsCheckedInTheOrderWritten) {
  const View<double, 2> u("u", ColumnMajor{}, 40, 30), v("v", ColumnMajor{}, 40, 30);
  u.host()(17, 29) = 1;
  EXPECT_THAT(failure_of([&] {
                parallel_for("east", MDRange<2>({0, 0}, {40, 30}), [=](Index i, Index j) {
                  if_(u(i, j) > 0, [&] { v(i, j) = u(i, j + 1); });
                });
              }),
              HasSubstr("iteration (17, 29) reads \"u\" out of bounds: index 30 in dimension 1, "
                        "whose extent is 30"));
}

TEST(Bounds, RowsThatOverrunFailInSerialAndInnerLoops) {
  const View<double> value = iota("value", 50), y("y", 3);
  const View<int> start = view_of<int>("start", {0, 20, 20, 50});
  const auto serially = [=] {
    parallel_for("rows", 3, [=](Index i) {
      Val<double> sum = 0;
      for (const Index k : serial(start(i), start(i + 1))) sum += value(k);
      y(i) = sum;
    });
  };
  const auto nested = [=] {
    parallel_for("rows", 3, [=](Index i) {
      y(i) = parallel_reduce(inner(start(i), start(i + 1)), Sum<double>{},
                             [&](Index k, Val<double>& sum) { sum += value(49 - k); });
    });
  };
  serially();
  EXPECT_THAT(contents(y), ElementsAre(190, 0, 1035));
  nested();
  EXPECT_THAT(contents(y), ElementsAre(790, 0, 435));
  start.host()(3) = 2'000'000'000;
  EXPECT_THAT(failure_of(serially),
              HasSubstr("iteration 2 reads \"value\" out of bounds: index 50"));
  EXPECT_THAT(failure_of(nested), HasSubstr("iteration 2 reads \"value\" out of bounds: index -"));
}

TEST(Bounds, ALoopThatLeavesBeforeItsBadIndexSucceeds) {
  const View<double> x = iota("x", 10), y("y", 4);
  parallel_for("search", 4, [=](Index i) {
    for (const Index k : serial(i, 1000)) {
      break_if(x(k) > 6);
      y(i) += 1;
    }
  });
  EXPECT_THAT(contents(y), ElementsAre(7, 6, 5, 4));
}

TEST(Bounds, RangesMadeOfScalars) {
  const View<double> y("y", 4);
  const Variable<long> lo("lo", 1), hi("hi", 5);
  EXPECT_THAT(failure_of([&] { parallel_for("set", Range(lo, hi), [=](Index i) { y(i) = 1; }); }),
              HasSubstr("iteration 3 from the range's start writes \"y\" out of bounds: index 4"));
  EXPECT_THAT(failure_of([&] {
                const View<double> unseen("unseen", 4);
                parallel_for("set", hi, [=](Index i) { unseen(i) = 1; });
              }),
              HasSubstr("writes \"unseen\" out of bounds: index 4"));
}

TEST(Bounds, LocalArraysAndBins) {
  const View<int> at = view_of<int>("at", {0, 1, 2, 3}), y("y", 4);
  EXPECT_THAT(failure_of([&] {
                parallel_for("local", 4, [=](Index i) {
                  Local<int, 4, 3> t;
                  t(0, at(i)) = 1;
                  y(i) = t(1, 0);
                });
              }),
              HasSubstr("iteration 3: index 3 is out of bounds for an array of 3"));
  EXPECT_THAT(failure_of([&] {
                parallel_reduce("bins", 4, Sum<std::array<int, 2>>{},
                                [=](Index i, auto& bins) { bins(at(i)) += 1; });
              }),
              HasSubstr("is out of bounds for an array of 2"));
}

TEST(Bounds, AScanChecksItsLoadsAndItsPositions) {
  const int n = 100'000;
  const View<int> x = iota<int>("x", n), at = iota<int>("at", n), packed("packed", 10);
  at.host()(n - 5) = 1 << 30;
  EXPECT_THAT(failure_of([&] {
                parallel_scan("sum", n, Sum<int>{},
                              [=](Index i, auto& sum, bool) { sum += x(at(i)) & 1; });
              }),
              HasSubstr("iteration 99995 reads \"x\""));
  EXPECT_THAT(failure_of([&] {
                parallel_scan("pack", n, Sum<int>{}, [=](Index i, Val<int>& place, bool) {
                  if_((x(i) % 10'000 == 0) | (x(i) == n - 1),
                      [&] { packed(place) = x(i), place += 1; });
                });
              }),
              HasSubstr("iteration 99999 writes \"packed\" out of bounds: index 10"));
}

TEST(Bounds, ChecksUnfuseNothingAndAFailedGraphRunsAgain) {
  const View<double> x = iota("x", 1000), y("y", 1000);
  const View<int> at = iota<int>("at", 1000);
  const Graph graph = run_expecting(2, 1, 1, [&] {
    const View<double> t("t", 1000);
    parallel_for("gather", 1000, [=](Index i) { t(i) = x(at(i)); });
    parallel_for("shift", 1000, [=](Index i) {
      assert_(t(i) >= 0, "x is {:.1f} at {}", t(i), at(i));
      y(i) = t(i) - 6;
    });
  });
  x.host()(9) = -2;
  EXPECT_THAT(error_of([&] { graph.launch(); }),
              AllOf(HasSubstr("\"shift\""), HasSubstr("iteration 9: x is -2.0 at 9")));
  x.host()(9) = 9;
  graph.launch();
  EXPECT_EQ(y.host()(9), 3);
}

TEST(Bounds, AnAssertionStopsAPipelineOfManyPasses) {
  const int n = optimising() ? 600 : 20;
  const View<double, 2> u("u", n, n), v("v", n, n);
  const Graph graph = capture([&] {
    repeat(50, [&] {
      parallel_for("step", MDRange<2>({1, 1}, {n - 1, n - 1}), [=](Index i, Index j) {
        assert_(u(i, j) < 20);
        v(i, j) = max(u(i - 1, j), u(i + 1, j)) + 1;
      });
      rotate(u, v);
    });
  });
  if (optimising() && system_info().pipeline) {
    EXPECT_THAT(graph.explain(), HasSubstr("passes at a time"));
  }
  EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("an assert_ failed"));
}

TEST(Bounds, AMessageMustSuitItsValues) {
  EXPECT_THAT(error_of([] { parallel_for("f", 1, [](Index i) { assert_(i > 0, "{} {}", i); }); }),
              HasSubstr("does not suit its values"));
}

TEST(Bounds, NothingRunsAfterAnAssertionThatFails) {
  const View<double> x = iota("x", 5000), other("other", 3);
  x.host()(7) = INFINITY;
  parallel_for("check", 5000, [=](Index i) { assert_(isfinite(x(i)), "it has blown up"); });
  parallel_for("wrap", 4999,
               [=](Index i) { while_([&] { return x(i) > 1; }, [&] { x(i) /= 2; }); });
  fill(other, 1);
  EXPECT_THAT(error_of([] { fence(); }), HasSubstr("it has blown up"));
  EXPECT_THAT(error_of([&] { (void)x.host(); }), HasSubstr("it has blown up"));
  fill(other, 2);
  EXPECT_THAT(contents(other), Each(2));
}

}  // namespace
