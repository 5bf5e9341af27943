// A loop whose iterations collide gives the serial loop's result, and one whose do not stays
// parallel.
#include <numeric>
#include <random>

#include "helpers.hpp"

namespace {

using testing::Not;

constexpr std::int64_t many = 40'000;

template <class T, class Make>
View<T> made_by(const char* label, std::int64_t n, Make make) {
  const View<T> view(label, n);
  const auto host = view.host();
  for (std::int64_t k = 0; k < n; ++k) host(k) = static_cast<T>(make(k));
  return view;
}

/// Sums of these are exact, in any order.
View<double> small_numbers(const char* label, std::int64_t n) {
  return made_by<double>(label, n, [](std::int64_t k) { return k * 7919 % 1009 - 500; });
}

View<int> shuffled(const char* label, std::int64_t n) {
  const View<int> at = iota<int>(label, n);
  std::shuffle(at.host().begin(), at.host().end(), std::mt19937(1));
  return at;
}

/// Runs `body(i, y, views...)` as a loop, and on the host's copies as plain C++, and compares `y`.
/// Returns what `explain` says.
template <class T, class Body, class... Views>
std::string expect_serial(std::int64_t lo, std::int64_t hi, const Body& body, const View<T>& y,
                          const Views&... views) {
  const Graph graph =
      capture([&] { parallel_for("loop", Range(lo, hi), [&](Index i) { body(i, y, views...); }); });
  for (int run = 0; run < 3; ++run) {  // an inspector may wait for the second
    std::vector<T> expected = contents(y);
    [&](const auto&... hosts) {
      const auto element = [&](std::int64_t k) -> T& { return expected.at(k); };
      for (std::int64_t i = lo; i < hi; ++i) body(i, element, hosts...);
    }(views.host_read()...);
    graph.launch();
    EXPECT_EQ(contents(y), expected) << "run " << run << "\n" << graph.explain();
  }
  return graph.explain();
}

void expect_parallel(const std::string& explained) {
  EXPECT_THAT(explained, AllOf(Not(HasSubstr("in order")), Not(HasSubstr("collide"))));
}

TEST(Collisions, RecurrencesRunInOrder) {
  const View<double> x = small_numbers("x", many);
  EXPECT_THAT(
      expect_serial(
          1, many, [](auto i, auto& y, auto& x) { y(i) = y(i - 1) + x(i); },
          View<double>("y", many), x),
      HasSubstr("it runs in order: one iteration's write to \"y\"[i] may meet another's read of "
                "\"y\"[i - 1]"));
  expect_serial(0, many - 3, [](auto i, auto& y) { y(i) = y(i + 3) + 1; }, iota("y", many));
  expect_serial(0, 99, [](auto i, auto& y) { y(i) = y(98 - i) + 1; }, iota("y", 99));
}

TEST(Collisions, ViewsThatOverlapCollideByAddress) {
  const View<double> u = iota("u", 1000);
  const auto left = subview(u, Range(0, 999)), right = subview(u, Range(1, 1000));
  parallel_for("spread", 999, [=](Index i) { right(i) = left(i); });
  EXPECT_THAT(contents(u), Each(0));
}

TEST(Collisions, StoresThroughOverlappingViewsKeepTheirOrder) {
  if (on_gpu()) GTEST_SKIP() << "any of the stores may be left";
  const View<double> u("u", 1001);
  const auto left = subview(u, Range(0, 1000)), right = subview(u, Range(1, 1001));
  parallel_for("both", 1000, [=](Index i) { left(i) = 1, right(i) = 2; });
  std::vector<double> expected(1001, 1);
  expected.back() = 2;
  EXPECT_EQ(contents(u), expected);
}

TEST(Collisions, AHashThatOverflowsMayRepeat) {
  const auto count = [](auto i, auto& y) {
    constexpr std::int64_t factor = 1103515245;
    using Int = decltype(i + 0);
    Int hash = i;
    for (int round = 0; round < 3; ++round) {
      if constexpr (std::is_integral_v<Int>) {
        hash = static_cast<Int>(static_cast<std::uint64_t>(hash) * factor + 12345);
      } else {
        hash = hash * factor + 12345;
      }
    }
    const Int k = hash % 40009 + 40009;
    y(k) = 3 * y(k) + 1;
  };
  EXPECT_THAT(expect_serial(0, many, count, View<unsigned>("y", 2 * 40009)),
              AnyOf(HasSubstr("in order"), HasSubstr("collide")));
}

TEST(Collisions, NoPartOfALoopRunsWithoutItsChecks) {
  std::vector<double> memory(2 * many);
  const View<double> y(wrap(std::span(memory).first(many))), x = small_numbers("x", many),
                                                             z("z", many);
  const Variable<std::int64_t> shift("shift", 100);
  const Graph graph = capture([&] {
    parallel_for("heavy", Range(1, many), [=](Index i) {
      z(i) = sin(x(i)) * exp(x(i) / 500);
      y(i + shift()) = y(i - 1) + 1;
    });
  });
  for (int run = 0; run < 3; ++run)
    EXPECT_THAT(error_of([&] { graph.launch(); }), HasSubstr("out of bounds"));
  EXPECT_THAT(std::span(memory).subspan(many), Each(0));
}

TEST(Collisions, AnInspectorKeepsTheAssertionThatMakesAWhileEnd) {
  const View<double> x = iota("x", many), y("y", many);
  x.host()(777) = INFINITY;
  const Graph graph = capture([&] {
    repeat(3, [&] {
      parallel_for("deposit", many, [=](Index i) {
        Val<double> t = x(i);
        assert_(isfinite(t));
        while_([&] { return t >= many; }, [&] { t -= many; });
        y(cast<int>(t)) = sin(t) * exp(-t) + y(cast<int>(t)) / 2;
      });
    });
  });
  EXPECT_THAT(error_of([&] { graph.launch(), fence(); }), HasSubstr("iteration 777"));
}

TEST(Collisions, ARecurrenceInATemporaryKeepsItsStoresAndItsZeros) {
  Scalar<double> total;
  capture([&] {
    const View<double> t("t", 101);
    total = parallel_reduce("carry", 100, Sum<double>{}, [=](Index i, Val<double>& sum) {
      t(i) = t(i) + 1;
      t(i + 1) = t(i) + t(i + 1);
      sum += t(i);
    });
  }).launch();
  EXPECT_EQ(total.get(), 5050);
}

TEST(Collisions, UpdatesOfOneElementBecomeAReduction) {
  const View<double> x = small_numbers("x", many);
  const auto statistics = [](auto i, auto& y, auto& x) {
    using std::max;
    y(0) += x(i);
    y(1) = max(y(1), x(i));
    y(2) -= x(i) * x(i);
  };
  expect_parallel(expect_serial(0, many, statistics, view_of("y", {5, -1e9, 0}), x));
  expect_serial(0, 100, statistics, view_of("y", {5, -1e9, 0}), x);

  const View<double> untouched = view_of("untouched", {-0.0});
  parallel_for("never", many, [=](Index i) { if_(x(i) > 1e9, [&] { untouched(0) += x(i); }); });
  EXPECT_TRUE(std::signbit(untouched.host()(0)));

  const Variable<int> count("count", 3);
  const Variable<double> least("least", 1e9);
  parallel_for("count", many, [=](Index i) {
    if_(x(i) > 0, [&] { count() += 1; });
    if_(x(i) < least(), [&] { least() = x(i); });
  });
  EXPECT_EQ(count.get(), 3 + std::ranges::count_if(contents(x), [](double v) { return v > 0; }));
  EXPECT_EQ(least.get(), -500);
}

TEST(Collisions, HistogramsAndAssembly) {
  const View<double> x = small_numbers("x", many);
  for (const std::int64_t size : {std::int64_t{7}, many / 4, many * 2}) {
    const auto at = made_by<int>("at", many, [&](std::int64_t k) { return k * k % size; });
    const auto add = [](auto i, auto& y, auto& at, auto& x) { y(at(i)) += x(i); };
    const auto both_ends = [](auto i, auto& y, auto& at, auto& x) {
      y(at(i)) += x(i);
      y(at(many - 1 - i)) -= 2 * x(i);
    };
    const auto read_first = [](auto i, auto& y, auto& at, auto& x) {
      const auto a = y(at(i)), b = y(at(many - 1 - i));
      y(at(i)) = a + x(i);
      y(at(many - 1 - i)) = b + 1;
    };
    expect_serial(0, many, add, View<double>("y", size), at, x);
    expect_serial(0, many, both_ends, View<double>("y", size), at, x);
    expect_serial(0, many, read_first, View<double>("y", size), at, x);
    expect_serial(
        0, many, [](auto i, auto& y, auto& at) { y(at(i)) += 1; }, View<std::int8_t>("y", size),
        at);
    expect_serial(
        0, many, [](auto i, auto& y, auto& at) { y(at(i)) = y(at(i)) * 3 + 1; },
        View<unsigned>("y", size), at);
    if (!on_gpu())  // where any of the stores may be left
      expect_serial(
          0, many, [](auto i, auto& y, auto& at, auto& x) { y(at(i)) = x(i); },
          View<double>("y", size), at, x);
  }
}

TEST(Collisions, AHeavyBodyIsTakenOutOfTheOrderedLoop) {
  const View<double> x = small_numbers("x", many), y("y", many), heavy("heavy", many);
  const auto at = made_by<int>("at", many, [](std::int64_t k) { return k * k % many; });
  const auto work = [=](Index i) { return floor(100 * sin(x(i)) * exp(x(i) / 500)); };
  parallel_for("alone", many, [=](Index i) { heavy(i) = work(i); });
  const Graph graph = capture([&] {
    parallel_for("assemble", many,
                 [=](Index i) { if_(x(i) > -400, [&] { y(at(i)) += work(i); }); });
  });
  graph.launch();
  std::vector<double> expected(many);
  for (std::int64_t i = 0; i < many; ++i)
    expected[at.host_read()(i)] += x.host_read()(i) > -400 ? heavy.host_read()(i) : 0;
  EXPECT_EQ(contents(y), expected) << graph.explain();
}

TEST(Collisions, OnlyTheDimensionsThatCarryRunInOrder) {
  const std::int64_t m = 40, n = 5000;
  const auto run = [&](auto body) {
    const View<double, 2> u("u", m, n);
    std::vector<double> expected = contents(small_numbers("u", m * n));
    std::ranges::copy(expected, u.host().begin());
    const auto host = [&](std::int64_t i, std::int64_t j) -> double& {
      return expected[i * n + j];
    };
    for (std::int64_t i = 1; i < m; ++i) {
      for (std::int64_t j = 1; j < n - 1; ++j) body(host, i, j);
    }
    const Graph graph = capture([&] {
      parallel_for("sweep", MDRange<2>({1, 1}, {m, n - 1}),
                   [&](Index i, Index j) { body(u, i, j); });
    });
    graph.launch();
    EXPECT_EQ(contents(u), expected) << graph.explain();
    return graph.explain();
  };
  EXPECT_THAT(run([](auto& u, auto i, auto j) { u(0, j) += u(i, j); }), HasSubstr("along i, it"));
  EXPECT_THAT(run([](auto& u, auto i, auto j) { u(i, j) -= u(i, j - 1); }),
              HasSubstr("along j, it"));
  EXPECT_THAT(run([](auto& u, auto i, auto j) { u(i, j) = u(i - 1, j - 1) - u(i - 1, j + 1); }),
              HasSubstr("along i, it"));
  EXPECT_THAT(run([](auto& u, auto i, auto j) { u(i, j) = (u(i - 1, j) + u(i, j - 1)) / 2; }),
              HasSubstr("along i and j, it"));
}

TEST(Collisions, IndependenceIsProvedThroughGuardsAndDivision) {
  const View<double, 2> u("u", 50, 60);
  const auto relax = [=](Index i, Index j) {
    u(i, j) = u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1);
  };
  const View<double> x("x", 1024);
  expect_parallel(
      capture([&] {
        parallel_for("red", MDRange<2>({1, 1}, {49, 59}),
                     [=](Index i, Index j) { if_((i + j) % 2 == 0, [&] { relax(i, j); }); });
        parallel_for("black", MDRange<2>({1, 1}, {49, 59}), [=](Index i, Index j) {
          return_if(((i + j) & 1) == 0);
          relax(i, j);
        });
        parallel_for("pairs", MDRange<2>({1, 0}, {49, 29}),
                     [=](Index i, Index k) { relax(i, 2 * k + 1 + i % 2); });
        parallel_for("flat", 50 * 60, [=](Index k) { u(k / 60, k % 60) += 1; });
        parallel_for("mirror", MDRange<2>({0, 0}, {50, 50}),
                     [=](Index i, Index j) { if_(i < j, [&] { u(i, j) = u(j, i); }); });
        parallel_for("shift", 1024, [=](Index i) { x((i + 5) % 1024) += 1; });
        parallel_for("reverse", 512, [=](Index i) { std::swap(x(i), x(1023 - i)); });
        parallel_for("flag", 1024, [=](Index i) { if_(x(i) < 0, [&] { u(0, 0) = 1; }); });
      }).explain());
}

TEST(Collisions, AnIndexArrayIsInspectedAgainWheneverItChanges) {
  const View<int> own = shuffled("at", many);
  std::vector<int> memory = contents(own);
  for (const View<int>& at : {own, View<int>(wrap(memory))}) {
    const View<double> y("y", many);
    const Graph graph = capture([&] {
      parallel_for("step", many, [=](Index i) { y(at(i)) = 2 * y(at(i)) + cos(0.0 * y(at(i))); });
    });
    if (concurrent() || on_gpu()) {
      EXPECT_THAT(graph.explain(), HasSubstr("if no iterations collide"));
    }
    const auto kept = at.host();
    const auto expect_repeats = [&](int repeats) {
      for (int run = 0; run < 3; ++run) {
        fill(y, 0);
        graph.launch();
        EXPECT_EQ(y.host_read()(at.host_read()(0)), (1 << (repeats + 1)) - 1);
      }
    };
    expect_repeats(0);
    const int second = std::exchange(kept(1), kept(0));
    expect_repeats(1);
    kept(1) = second;
    expect_repeats(0);
    parallel_for("repeat", Range(1, 4), [=](Index i) { at(i) = at(0); });
    expect_repeats(3);
  }
}

TEST(Collisions, AnIndexArrayThatTheGraphChanges) {
  const View<int> at("at", many);
  const View<double> y("y", many);
  const Variable<int> width("width", 1);
  const Graph graph = capture([&] {
    parallel_for("index", many, [=](Index i) { at(i) = cast<int>(i / width()); });
    repeat(2, [&] {
      parallel_for("step", many, [=](Index i) { y(at(i)) = 2 * y(at(i)) + cos(0.0 * i); });
    });
  });
  for (const int each : {1, 2, 1, 4}) {
    width.set(each);
    fill(y, 0);
    graph.launch();
    EXPECT_EQ(y.host_read()(9), (1 << (2 * each)) - 1);
  }
}

TEST(Collisions, RowsStayParallelWhileTheirStartsRise) {
  const auto start = made_by<int>("start", many / 8 + 1, [](std::int64_t k) { return 8 * k; });
  const View<double> value("value", many);
  const Graph graph = capture([&] {
    parallel_for("scale", many / 8, [=](Index i) {
      for (const Index k : serial(start(i), start(i + 1))) value(k) = 2 * value(k) + 1;
    });
  });
  if (concurrent() || on_gpu()) {
    EXPECT_THAT(graph.explain(), HasSubstr("if no iterations collide"));
  }
  graph.launch();
  EXPECT_THAT(contents(value), Each(1));
  start.host()(many / 16) = 0;  // so that row covers the first half again
  graph.launch();
  EXPECT_EQ(value.host_read()(0), 7);
  EXPECT_EQ(value.host_read()(many - 1), 3);
}

TEST(Collisions, StoresAtAScannedOrFetchedPositionStayParallel) {
  const View<double> x = small_numbers("x", many), scanned("scanned", many),
                     fetched("fetched", many);
  const Variable<int> count("count");
  const Graph graph = capture([&] {
    parallel_scan("pack", many, Sum<int>{}, [=](Index i, Val<int>& place, bool) {
      if_(x(i) > 0, [&] { scanned(place) = x(i), place += 1; });
    });
    parallel_for("append", many, [=](Index i) {
      if_(x(i) > 0, [&] { fetched(atomic_fetch_add(count, 1)) = x(i); });
    });
  });
  expect_parallel(graph.explain());
  graph.launch();
  std::vector<double> expected = contents(x), appended = contents(fetched);
  std::erase_if(expected, [](double value) { return value <= 0; });
  expected.resize(many);
  EXPECT_EQ(contents(scanned), expected);
  std::ranges::sort(expected);
  std::ranges::sort(appended);
  EXPECT_EQ(appended, expected);
}

TEST(Collisions, AScanThatMayStandStillOrGoBackKeepsItsOrder) {
  const View<int> step = made_by<int>("step", many, [](std::int64_t k) { return k % 3; });
  const View<int> y("y", 2 * many);
  const Graph graph = capture([&] {
    parallel_scan("spread", many, Sum<int>{}, [=](Index i, Val<int>& place, bool) {
      for (const Index k : serial(0, step(i))) y(place + k) = 3 * y(place + k) + cast<int>(i % 5);
      place += step(i);
    });
  });
  for (const int back : {0, 0, 0, -10000}) {
    step.host()(many / 2) = back;
    fill(y, 0);
    graph.launch();
    std::vector<int> expected(2 * many);
    for (int i = 0, place = 0; i < many; place += step.host_read()(i++)) {
      for (int k = place; k < place + step.host_read()(i); ++k)
        expected[k] = 3 * expected[k] + i % 5;
    }
    EXPECT_EQ(contents(y), expected) << graph.explain();
  }
}

TEST(Collisions, ThePassesOfAnInnerLoopKeepTheirOrderToo) {
  const View<double> y("y", 4), z("z", 4);
  parallel_for("rows", 4, [=](Index i) {
    Local<double, 101> t;
    parallel_for(inner(100), [&](Index j) { y(i) += j; });
    parallel_for(inner(100), [&](Index j) { t(j + 1) = t(j) + 1; });
    z(i) = t(100);
  });
  EXPECT_THAT(contents(y), Each(4950));
  EXPECT_THAT(contents(z), Each(100));
}

TEST(Collisions, ARangeThatEndsAtAScalar) {
  const View<double> x = small_numbers("x", many), y("y", 5);
  for (const std::int64_t count : {std::int64_t{0}, std::int64_t{77}, many}) {
    fill(y, 0);
    const Variable<std::int64_t> end("end", count);
    const Scalar<double> sum =
        parallel_reduce("bins", end, Sum<double>{}, [=](Index i, Val<double>& total) {
          y(i % 5) += x(i);
          total += x(i);
        });
    const std::vector<double> all = contents(x), bins = contents(y);
    EXPECT_EQ(sum.get(), std::accumulate(all.begin(), all.begin() + count, 0.0));
    EXPECT_EQ(sum.get(), std::accumulate(bins.begin(), bins.end(), 0.0));
  }
}

TEST(Collisions, AUserMayAssertIndependence) {
  const View<int> at = shuffled("at", many);
  const View<double> y("y", many);
  const Graph graph =
      capture([&] { parallel_for("add", independent(many), [=](Index i) { y(at(i)) += 1; }); });
  expect_parallel(graph.explain());
  graph.launch();
  EXPECT_THAT(contents(y), Each(1));
}

}  // namespace
