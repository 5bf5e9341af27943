// Plain bodies that sennit-c++ translates. Other compilers must give the same results natively.
#include <cmath>
#include <complex>

#include "helpers.hpp"

namespace {

using std::int64_t;

#ifdef __SENNIT__
constexpr bool lifts = true;
#else
constexpr bool lifts = false;
#endif

/// Launches `calls` as a graph, in which so many must be kernels if bodies are translated.
template <class Calls>
void run_lifted(int loops, Calls calls) {
  const Graph graph = capture(calls);
  EXPECT_EQ(graph.stats().loops, lifts ? loops : 0) << graph.explain();
  graph.launch();
}

TEST(Lifted, FuseWithTracedLoops) {
  constexpr int64_t n = 1000;
  const View<double> x = iota("x", n);
  Scalar<double> total;
  const Graph graph = capture([&] {
    const View<double> a("a", n);
    const View<unsigned> b("b", n);
    parallel_for("plain", n, [=](int64_t i) { a(i) = x(i) < 500 ? 2 * x(i) : 0.0; });
    parallel_for("traced", n, [=](Index i) { b(i) = a(i) + 1; });
    total = parallel_reduce("sum", n, Sum<double>{}, [=](int64_t i, double& s) { s += b(i); });
  });
  if (lifts) expect_fusion(graph, 3, 1, 2);
  graph.launch();
  EXPECT_EQ(total.get(), 499 * 500 + 1000);
}

double row_sum(View<const double, 2> a, int64_t i) {
  double sum = 0;
  for (int j = 0; j < a.extent(1); ++j) sum += a(i, j);
  return sum;
}

TEST(Lifted, BranchLoopAndCall) {
  const View<double, 2> a("a", ColumnMajor{}, 4, 3);
  const View<double> y("y", 4), z("z", 4);
  const View<bool> odd("odd", 4);
  const Variable<float> scale("scale", 2);
  run_lifted(2, [&] {
    parallel_for("set", MDRange<2>({0, 0}, {4, 3}),
                 [=](int64_t i, int64_t j) { a(i, j) = scale() * i + j; });
    parallel_for("use", 4, [=](int64_t i) {
      y(i) = row_sum(a, i);
      odd(i) = i % 2 == 1;
      if (i + 1 == y.size()) return;
      z(i) = std::max(a(i + 1, 0), a(i, 1)) + (odd(i) ? y(i) : a(i, 2));
    });
  });
  EXPECT_THAT(contents(y), ElementsAre(3, 9, 15, 21));
  EXPECT_THAT(contents(z), ElementsAre(4, 13, 12, 0));
}

TEST(Lifted, ChooseBetweenElements) {
  const View<int> x = view_of<int>("x", {5, 1, 7, 3}), y("y", 3), most("most", 4);
  run_lifted(2, [&] {
    parallel_for("choose", 4, [=](int64_t i) {
      (i == 3 ? x(i - 1) : i > 0 ? y(3 - i) : y(i)) += 10 + i;
    });
    parallel_for("most", 4, [=](int64_t i) {
      auto best = x(0);
      for (int64_t k = 1; k <= i; ++k) best = std::max(best, x(k));
      most(i) = best;
    });
  });
  EXPECT_THAT(contents(y), ElementsAre(10, 12, 11));
  EXPECT_THAT(contents(most), ElementsAre(5, 5, 20, 20));

  parallel_for("walk", 4, [=](int64_t i) {
    int* least = &x(0);
    for (int64_t k = 1; k <= i; ++k) {
      if (x(k) < *least) least = &x(k);
    }
    most(i) = *least;
  });
  EXPECT_THAT(contents(most), ElementsAre(5, 1, 1, 1));
}

TEST(Lifted, TakeNewViewsNumbersAndBranches) {
  for (const int n : {3, 2000, 0, 7}) {
    const View<int> x = iota<int>("x", n + 1).slice(1, n + 1);
    const bool adds = n % 2 == 1;
    run_lifted(1, [&] {
      parallel_for("change", n, [=](int64_t i) { x(i) = adds ? x(i) + n : x(i) * n; });
    });
    for (int i = 0; i < n; ++i) ASSERT_EQ(x.host()(i), adds ? i + 1 + n : (i + 1) * n);
  }
}

TEST(Lifted, KeepTheSerialOrder) {
  const View<int64_t> x = iota<int64_t>("x", 5000);
  const View<std::uint8_t> bins("bins", 50);
  run_lifted(2, [&] {
    parallel_for("count", 5000, [=](int64_t i) { ++bins(x(i) % 50); });
    parallel_for("running", Range(1, 5000), [=](int64_t i) { x(i) += x(i - 1); });
  });
  EXPECT_THAT(contents(bins), Each(100));
  EXPECT_EQ(x.host()(4999), 4999 * 2500);
}

struct Atom {
  std::array<double, 3> position;
  float charge;
  std::uint16_t kind;
};

TEST(Lifted, UseStructsAndComplexNumbers) {
  using C = std::complex<double>;
  const View<Atom> atoms("atoms", 100), copies("copies", 100);
  const View<C> z("z", 100);
  run_lifted(2, [&] {
    parallel_for("set", 100, [=](int64_t i) {
      Atom& atom = atoms(i);
      atom.position[i % 3] = static_cast<double>(i);
      atom.charge = -1;
      atom.kind = 40'000;
    });
    parallel_for("copy", 100, [=](int64_t i) {
      copies(i) = atoms(99 - i);
      z(i) = C(copies(i).position[0], copies(i).kind);
      z(i) += z(i) * 0.5;
    });
  });
  EXPECT_THAT(copies.host()(1).position, ElementsAre(0, 0, 98));
  EXPECT_EQ(copies.host()(1).charge, -1);
  EXPECT_EQ(z.host()(0), C(148.5, 60'000));
}

TEST(Lifted, ReduceAndScan) {
  constexpr int64_t n = 3000;
  const View<unsigned> x = iota<unsigned>("x", n), before("before", n);
  const Variable<int> count("count", n - 1);
  Scalar<unsigned> most, total;
  Scalar<bool> all;
  Scalar<int64_t> place;
  run_lifted(4, [&] {
    most = parallel_reduce("most", count, Max<unsigned>{},
                           [=](int64_t i, unsigned& m) { m = std::max<unsigned>(m, x(i) - 5); });
    all = parallel_reduce("all", n, LogicalAnd{}, [=](int64_t i, bool& ok) {
      if (x(i) == 7) ok = false;
    });
    place = parallel_reduce("least", n, MinLoc<double>{}, [=](int64_t i, Loc<double>& m) {
              const double value = (x(i) + 3) % 10;
              if (value < m.val) m = {value, i};
            }).loc;
    total = parallel_scan("scan", n, Sum<unsigned>{}, [=](int64_t i, unsigned& sum, bool final) {
      if (final) before(i) = sum;
      sum += x(i);
    });
  });
  EXPECT_EQ(most.get(), ~0U);
  EXPECT_FALSE(all.get());
  EXPECT_EQ(place.get(), 7);
  EXPECT_EQ(total.get(), n * (n - 1) / 2);
  EXPECT_EQ(before.host()(n - 1), (n - 1) * (n - 2) / 2);
}

TEST(Lifted, Atomics) {
  const View<float> sum("sum", 2);
  const View<unsigned> most("most", 1);
  const Variable<unsigned> count("count");
  run_lifted(1, [&] {
    parallel_for("atomics", 4000, [=](int64_t i) {
      atomic_add(sum(i % 2), 0.25);
      atomic_max(most(0), i - 2);
      atomic_add(count, 1);
    });
  });
  EXPECT_THAT(contents(sum), Each(500));
  EXPECT_THAT(contents(most), ElementsAre(~0U));
  EXPECT_EQ(count.get(), 4000);
}

TEST(Lifted, AreCheckedByTheEngine) {
  const View<int> where = view_of<int>("where", {0, 1, 3});
  const View<double, 2> a("a", 2, 3);
  EXPECT_THAT(
      error_of([&] {
        run_lifted(1, [&] { parallel_for("stray", 3, [=](int64_t i) { a(0, where(i)) = 1; }); });
        fence();
      }),
      AllOf(HasSubstr("\"stray\""), HasSubstr("index 3 in dimension 1, whose extent is 3")));
}

TEST(Lifted, LeaveToTheHostWhatAKernelWouldGetWrong) {
  std::vector<double> memory{1, 0, 0};
  const View<double> x = wrap(memory);
  const double* first = memory.data();
  parallel_for("aliased", 3, [=](int64_t i) { x(i) = *first + 1; });
  EXPECT_THAT(memory, ElementsAre(2, 3, 3));

  const View<double> y("y", 2);
  deferred([&] {
    fill(x, 5);
    parallel_for("pending", 2, [=](int64_t i) { y(i) = *first; });
  });
  EXPECT_THAT(contents(y), Each(5));

  const Graph graph = capture([&] { parallel_for("later", 2, [=](int64_t i) { y(i) = *first; }); });
  EXPECT_THAT(graph.explain(),
              HasSubstr(lifts ? "runs natively, since it reads through a pointer"
                              : "runs natively, since sennit-c++ has not built it"));
  memory[0] = 6;
  graph.launch();
  EXPECT_THAT(contents(y), Each(6));

  const View<double> z = view_of("z", {4, NAN, 1});
  EXPECT_EQ(
      parallel_reduce("last", 3, Sum<double>{}, [=](int64_t i, double& s) { s = z(i); }).get(), 1);
  EXPECT_EQ(parallel_reduce("forgets", 3, Max<double>{},
                            [=](int64_t i, double& m) { m = std::max<double>(z(i), m); })
                .get(),
            1);
}

}  // namespace
