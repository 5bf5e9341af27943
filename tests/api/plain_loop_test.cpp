// Loops whose bodies take std::int64_t, and Views of structs.
#include <complex>
#include <numeric>
#include <stdexcept>

#include "helpers.hpp"

namespace {

using std::int64_t;

TEST(PlainLoops, RunInRowMajorOrder) {
  std::vector<int64_t> seen;
  parallel_for("order", MDRange<2>({1, -1}, {3, 2}),
               [&](int64_t i, int64_t j) { seen.push_back(10 * i + j); });
  EXPECT_THAT(seen, ElementsAre(9, 10, 11, 19, 20, 21));

  const View<int64_t> x = iota<int64_t>("x", 100'000);
  parallel_for("running", Range(1, x.size()), [=](int64_t i) { x(i) += x(i - 1); });
  EXPECT_EQ(x.host()(99'999), int64_t{99'999} * 50'000);
}

TEST(PlainLoops, KeepTheirPlaceAmongTracedLoops) {
  const View<double> x("x", 3), y("y", 3);
  double shift = 0;
  repeat(3, [&] {
    shift += 1;
    parallel_for("traced", 3, [=](Index i) { x(i) += i; });
    parallel_for("plain", 3, [&](int64_t i) { y(i) += x(i) + shift; });
    parallel_for("generic", 3, [=](auto i) { x(i) = select(y(i) > 5, 0, x(i)); });
  });
  EXPECT_THAT(contents(y), ElementsAre(6, 10, 14));
}

TEST(PlainLoops, FollowAnotherThreadsPendingWork) {
  const View<double> x("x", 3), y("y", 3);
  fill(x, 4);
  std::thread([&] { parallel_for("plain", 3, [&](int64_t i) { y(i) = x(i); }); }).join();
  EXPECT_THAT(contents(y), Each(4));
}

TEST(PlainLoops, IndexAnyLayout) {
  const View<int, 2> a("a", ColumnMajor{}, 3, 4);
  const View<const int, 2> turned = transposed(a);
  const View<int> out("out", 2);
  parallel_for("set", MDRange<2>({0, 0}, {3, 4}),
               [=](int64_t i, int64_t j) { a(i, j) = 10 * i + j; });
  parallel_for("get", 2,
               [=](int64_t i) { out(i) = turned(3, i) + subview(a, i + 1, Strided(0, 4, 2))(1); });
  EXPECT_THAT(contents(out), ElementsAre(3 + 12, 13 + 22));
}

TEST(PlainLoops, CheckTheirBounds) {
  const View<double> whole("whole", 8), part = whole.slice(0, 4);
  EXPECT_THAT(
      error_of([&] {
        parallel_for("past", 5, [=](int64_t i) { part(i) = 1; });
        fence();
      }),
      AllOf(HasSubstr("[parallel_for \"past\"] plain_loop_test.cpp:"),
            HasSubstr("\"whole\" out of bounds: index 4 in dimension 0, whose extent is 4")));
  EXPECT_EQ(whole.host()(4), 0);
  const View<double> x("x", 100'000), none;
  EXPECT_THAT(error_of([&] {
                parallel_for("pool", independent(x.size()), [=](int64_t i) { x(i + 1) = 1; });
                fence();
              }),
              HasSubstr("index 100000"));
  EXPECT_THAT(error_of([&] { parallel_for("empty", 1, [=](int64_t i) { none(i) = 1; }); }),
              HasSubstr("default-constructed"));
}

TEST(PlainLoops, CannotRecordAndMayThrow) {
  const View<double> x("x", 2);
  EXPECT_THAT(error_of([&] { parallel_for("outer", 1, [=](int64_t) { fill(x, 1); }); }),
              AllOf(HasSubstr("\"outer\""), HasSubstr("fill cannot be used inside a loop body")));
  EXPECT_THROW(parallel_for("throws", 1, [](int64_t) { throw std::range_error("mine"); }),
               std::range_error);
  fill(x, 2);
  EXPECT_THAT(contents(x), Each(2));
}

TEST(PlainLoops, IndependentOnesVisitEachPointOnce) {
  const View<int, 3> a("a", 3, 67, 131);
  parallel_for("visit", independent(MDRange<3>({1, 2, 3}, {4, 69, 134})),
               [=](int64_t i, int64_t j, int64_t k) { a(i - 1, j - 2, k - 3) += 1; });
  EXPECT_THAT(contents(a), Each(1));
}

TEST(PlainLoops, IndependentOnesUseThePool) {
  if (system_info().threads < 2) GTEST_SKIP();
  const Flag other_ran;
  const auto caller = std::this_thread::get_id();
  parallel_for("shared", independent(16), [=](int64_t i) {
    if (i == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    } else if (std::this_thread::get_id() == caller) {
      other_ran.wait();
    } else {
      other_ran.raise();
    }
  });
  EXPECT_TRUE(other_ran.is_raised());
}

struct PlainSpread {
  struct value_type {
    double low, high;
  };
  static value_type init() { return {1e9, -1e9}; }
  static void join(value_type& into, const value_type& from) {
    into = {std::min(into.low, from.low), std::max(into.high, from.high)};
  }
};

template <class Over>
void expect_plain_reductions(const Over& range) {
  const View<int> x("x", 50'000);
  parallel_for("set", x.size(), [=](Index i) { x(i) = (i + 7) % 100 - 3; });
  const auto [sum, least, most, bits, all] = parallel_reduce(
      "many", range,
      std::tuple{Sum<double>{}, Min<int>{}, Max<float>{}, BitOr<int>{}, LogicalAnd{}},
      [=](int64_t i, double& s, int& m, auto& top, int& b, bool& ok) {
        s += x(i);
        if (x(i) < m) m = x(i);
        top = std::max<float>(top, x(i));
        b |= x(i) & 6;
        ok = ok && x(i) < 96;
      });
  EXPECT_EQ(sum.get(), 500 * (4950 - 300));
  EXPECT_EQ(least.get(), -3);
  EXPECT_EQ(most.get(), 96);
  EXPECT_EQ(bits.get(), 6);
  EXPECT_FALSE(all.get());

  const auto first = parallel_reduce("first", range, MinLoc<int>{},
                                     [=](int64_t i, Loc<int>& m) { m = min(m, {x(i), i}); });
  const auto last = parallel_reduce("last", range, MaxLoc<int>{}, [=](int64_t i, Loc<int>& m) {
    if (x(i) >= m.val) m = {x(i), i};
  });
  EXPECT_EQ(first.loc.get(), 93);
  EXPECT_EQ(last.loc.get(), 49'992);

  const auto bins = parallel_reduce("bins", range, Sum<std::array<int, 2>>{},
                                    [=](int64_t i, auto& counts) { ++counts[x(i) < 0]; });
  EXPECT_EQ(bins[1].get(), 1500);
  using C = std::complex<double>;
  EXPECT_EQ(parallel_reduce("complex", range, Sum<C>{}, [=](int64_t, C& s) { s += C(1, 2); }).get(),
            C(50'000, 100'000));
  const auto [low, high] =
      parallel_reduce("own", range, PlainSpread{}, [=](int64_t i, PlainSpread::value_type& s) {
        const double value = x(i);
        PlainSpread::join(s, {value, value});
      });
  EXPECT_EQ(low.get(), -3);
  EXPECT_EQ(high.get(), 96);
}

TEST(PlainLoops, Reduce) {
  expect_plain_reductions(50'000);
  expect_plain_reductions(independent(50'000));
  EXPECT_EQ(parallel_reduce("none", 0, Prod<int>{}, [](int64_t, int& p) { p *= 2; }).get(), 1);
}

TEST(PlainLoops, Scan) {
  const View<int> x = view_of<int>("x", {4, -1, 5, -2, 6}), packed("packed", 3);
  const Scalar<int> count =
      parallel_scan("pack", 5, Sum<int>{}, [=](int64_t i, int& place, bool final) {
        if (x(i) < 0) return;
        if (final) packed(place) = x(i);
        ++place;
      });
  EXPECT_EQ(count.get(), 3);
  EXPECT_THAT(contents(packed), ElementsAre(4, 5, 6));
}

TEST(PlainLoops, TakeScalarsAsBounds) {
  const View<int> x("x", 5);
  const Variable<int> lo("lo", 1), hi("hi", 3);
  const auto mark = [&] { parallel_for("mark", Range(lo, hi), [=](int64_t i) { x(i) += 1; }); };
  mark();
  const Graph graph = capture(mark);
  lo.set(2);
  hi.set(5);
  graph.launch();
  EXPECT_THAT(contents(x), ElementsAre(0, 1, 2, 1, 1));
}

TEST(PlainLoops, ShareAGraphWithTracedLoops) {
  constexpr int64_t n = 30'000;
  const View<double> x("x", n), next("next", n);
  const Variable<double> step("step", 1);
  Scalar<double> total;
  const Graph graph = capture([&] {
    repeat(3, [&] {
      const View<double> temporary("temporary", n);
      const std::vector<View<const double>> inputs{x, temporary};
      parallel_for("traced", n, [=](Index i) { temporary(i) = step(); });
      parallel_for("plain", independent(n),
                   [=](int64_t i) { next(i) = inputs[0](i) + inputs[1](i); });
      rotate(x, next);
    });
    total =
        parallel_reduce("total", n, Sum<double>{}, [=](int64_t i, double& s) { s += x(i); }) / n;
  });
  graph.launch();
  EXPECT_EQ(total.get(), 3);
  step.set(10);
  graph.launch();
  EXPECT_EQ(total.get(), 33);
}

TEST(PlainLoops, FollowAnUpdateAndEndARepetition) {
  const View<int> a("a", 2), b("b", 2);
  const Variable<bool> running("running");
  Graph graph = capture([&] {
    running.set(true);
    repeat_while(running, [&] {
      parallel_for("count", 2, [=](int64_t i) {
        if (++a(i) >= 4) running() = false;
      });
    });
  });
  graph.launch();
  graph.update({{a, b}});
  graph.launch();
  EXPECT_THAT(contents(a), Each(4));
  EXPECT_THAT(contents(b), Each(4));
}

/// No compiler can translate a call of this.
void (*volatile plain_opaque)() = [] {};

TEST(PlainLoops, AGraphRefusesWhatItCannotKeep) {
  const View<double> x("x", 2);
  const auto error_in_graph = [](const auto& body) {
    return error_of([&] { capture([&] { parallel_for("kept", 2, body); }).launch(); });
  };
  EXPECT_THAT(error_in_graph([&](int64_t i) { plain_opaque(), x(i) = 1; }),
              AllOf(HasSubstr("\"kept\""), HasSubstr("capture with [=]")));
  const auto shared = std::make_shared<View<double>>(x);
  EXPECT_THAT(error_in_graph([=](int64_t i) { plain_opaque(), (*shared)(i) = 1; }),
              HasSubstr("reaches \"x\" through a reference or a pointer"));
  EXPECT_THAT(error_in_graph([only = std::make_unique<int>()](int64_t) { plain_opaque(); }),
              HasSubstr("cannot be copied"));
  EXPECT_THAT(contents(x), Each(0));
}

struct Particle {
  double x, vx;
  float mass;
  std::int16_t kind;
  bool operator==(const Particle&) const = default;
};

struct Colour {
  std::uint8_t red, green, blue;
  bool operator==(const Colour&) const = default;
};

TEST(Structs, AreOrdinaryInPlainBodies) {
  const View<Particle> p("p", 3);
  const View<float> mass("mass", 1);
  fill(p, {1, 2, 0.5, 7});
  parallel_for("push", 3, [=](int64_t i) {
    p(i).vx += static_cast<double>(i);
    Particle& own = p(i);
    own.x += own.vx;
    atomic_add(p(0).kind, 1);
    mass(0) += own.mass;
  });
  EXPECT_THAT(contents(p),
              ElementsAre(Particle{3, 2, 0.5, 10}, Particle{4, 3, 0.5, 7}, Particle{5, 4, 0.5, 7}));
  const View<const Particle> from = p;
  const View<Particle> to("to", 3);
  parallel_for("reverse", 3, [=](int64_t i) { to(2 - i) = from(i); });
  EXPECT_EQ(to.host()(0), (Particle{5, 4, 0.5, 7}));
  EXPECT_THAT(contents(mass), ElementsAre(1.5));
  EXPECT_THAT(error_of([&] { parallel_for("traced", 1, [=](Index) { p(0).x = 1; }); }),
              HasSubstr("a View of structs is indexed, but this body is traced"));
}

TEST(Structs, MoveAsWholeViews) {
  const Colour a{1, 2, 3}, b{4, 5, 6}, c{7, 8, 9}, d{10, 11, 12}, none{};
  std::vector<Colour> mine{a, b, c, d};
  View<Colour> copy("copy", 4);
  deep_copy(copy, wrap(mine));
  deep_copy(copy.slice(1, 4), copy.slice(0, 3));
  EXPECT_THAT(contents(copy), ElementsAre(a, a, b, c));
  rotate(subview(copy, Strided(0, 4, 2)), wrap(mine).slice(2, 4));
  EXPECT_THAT(contents(copy), ElementsAre(c, a, d, c));
  EXPECT_THAT(mine, ElementsAre(a, b, a, b));
  sort_by_key(view_of<int>("keys", {3, 2, 0, 1}), copy);
  copy.resize(5);
  EXPECT_THAT(contents(copy), ElementsAre(d, c, a, c, none));
  deep_copy(subview(copy, Strided(1, 5, 2)), wrap(mine).slice(0, 2));
  const View<Colour> other("other", 5);
  rotate(copy, other);
  EXPECT_THAT(contents(other), ElementsAre(d, a, a, b, none));
}

}  // namespace
