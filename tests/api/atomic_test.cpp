#include <complex>

#include "helpers.hpp"

namespace {

TEST(Atomic, AddsInAHelperAreNotLost) {
  const Variable<double> cell("cell");
  const View<std::complex<float>> z("z", 1);
  const auto add = [=](const Index& i) { atomic_add(cell, i); };
  parallel_for("add", 10, [=](Index i) {
    add(i);
    atomic_add(z(0), Val<std::complex<float>>(1, i));
  });
  EXPECT_EQ(cell.get(), 45);
  EXPECT_EQ(z.host()(0), std::complex<float>(10, 45));
}

template <class T>
void expect_histogram(int bins) {
  constexpr int n = 120'000;
  const View<T> counts("counts", bins), least("least", bins), greatest("greatest", bins);
  fill(least, 1);
  const Graph graph = capture([&] {
    parallel_for("count", n, [=](Index i) {
      const Index bin = i / 5 % bins;  // so that lanes collide
      if_(i % 2 == 0, [&] { atomic_add(counts(bin), 3); }, [&] { atomic_sub(counts(bin), 1); });
      atomic_min(least(bin), -(i % 5));
      atomic_max(greatest(bin), i % 5);
    });
  });
  graph.launch();
  graph.launch();
  EXPECT_EQ(sum_of(counts).get(), 2 * n);
  EXPECT_THAT(contents(least.slice(0, 3)), Each(-4));
  EXPECT_THAT(contents(greatest.slice(0, 3)), Each(4));
}

TEST(Atomic, HistogramsOfFewBinsAndOfMany) {
  for (const int bins : {3, 3'000'000}) {
    expect_histogram<int>(bins);
    expect_histogram<double>(bins);
  }
}

TEST(Atomic, FetchAddGivesEachIterationItsOwnSlot) {
  constexpr int n = 60'000;
  const Variable<int> next("next");
  const View<int> taken("taken", n);
  parallel_for("claim", n, [=](Index i) {
    if_(exp(i % 3) < 2, [&] { taken(atomic_fetch_add(next, 1)) += 1; });
  });
  EXPECT_EQ(next.get(), n / 3);
  EXPECT_THAT(contents(taken.slice(0, n / 3)), Each(1));
}

TEST(Atomic, BitwiseAndExchange) {
  const View<std::uint16_t> bits = view_of<std::uint16_t>("bits", {0xffff, 0, 0, 9, 0});
  const Scalar<int> nines = parallel_reduce("bits", 12, Sum<int>{}, [=](Index i, auto& sum) {
    atomic_and(bits(0), ~(1 << i));
    atomic_or(bits(1), 1 << i);
    atomic_xor(bits(2), 1 << i % 5);
    sum += atomic_exchange(bits(3), 4) == 9;
    atomic_store(bits(4), 7);
  });
  EXPECT_THAT(contents(bits), ElementsAre(0xf000, 0x0fff, 3, 4, 7));
  EXPECT_EQ(nines.get(), 1);
}

TEST(Atomic, CompareExchangeBuildsAnyUpdate) {
  const Variable<double> product("product", 1);
  parallel_for("multiply", 30'000, [=](Index i) {
    Val<double> seen = atomic_load(product), expected = -1;
    while_([&] { return seen != expected; },
           [&] {
             expected = seen;
             seen = atomic_compare_exchange(product, expected,
                                            expected * select(i % 1000 == 0, 2.0, 1.0));
           });
  });
  EXPECT_EQ(product.get(), 1 << 30);
}

TEST(Atomic, ThreadsMayLaunchOnOneViewAtOnce) {
  const View<int> counts("counts", 4);
  fence();
  {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const Graph graph = capture(
            [&] { parallel_for("count", 400, [=](Index i) { atomic_add(counts(i % 4), 1); }); });
        for (int k = 0; k < 200; ++k) graph.launch();
      });
    }
  }
  EXPECT_THAT(contents(counts), Each(3 * 200 * 100));
}

TEST(Atomic, MisuseIsNamed) {
  const View<int> x("x", 4);
  EXPECT_THAT(error_of([&] {
                parallel_for("copy", 4, [=](Index i) {
                  auto t = x(i);
                  atomic_add(t, 1);
                });
              }),
              HasSubstr("acts on an element"));
  EXPECT_THAT(error_of([&] { parallel_for("over", 5, [=](Index i) { atomic_add(x(i), 1); }); }),
              HasSubstr("out of bounds"));
}

TEST(Checked, AnAtomicRacesWithAPlainAccess) {
  const View<int> x("x", 4), y("y", 4);
  parallel_for("mixed", independent(4), [=](Index i) {
    atomic_add(x(0), 1);
    y(i) = x(0);
  });
  EXPECT_THAT(error_of([] { fence(); }), HasSubstr("only one of them is atomic"));
}

TEST(Atomic, LanesDoNotWaitOnEachOthersLocks) {
  const Variable<int> lock("lock"), count("count");
  parallel_for("locked", 5000, [=](Index) {
    while_([&] { return atomic_fetch_or(lock, 1) == 1; }, [] {});
    atomic_add(count, 1);
    atomic_and(lock, 0);
  });
  EXPECT_EQ(count.get(), 5000);
}

}  // namespace
