#include "helpers.hpp"

namespace {

class Fusion : public testing::Test {
 protected:
  static constexpr int n = 100;

  static void add_one(const View<double>& to, const View<double>& from) {
    parallel_for("add one", from.size(), [=](Index i) { to(i) = from(i) + 1; });
  }

  const View<double> x_ = iota("x", n);
  const View<double> y_{"y", n};
  const View<double> z_{"z", n};
  Scalar<double> total_;
};

TEST_F(Fusion, AChainAndItsReductionAreOneKernelWithNoTemporaries) {
  run_expecting(4, 1, 3, [&] {
    const View<double> a("a", n), b("b", n), c("c", n);
    add_one(a, x_);
    add_one(b, a);
    add_one(c, b);
    total_ = sum_of(c);
  });
  EXPECT_EQ(total_.get(), 4950 + 3 * n);
}

TEST_F(Fusion, CanBeTurnedOffForOneGraph) {
  const auto body = [&] {
    const View<double> a("a", n);
    add_one(a, x_);
    add_one(y_, a);
  };
  const Graph graph = capture(body, {.fuse = false});
  EXPECT_EQ(graph.stats().kernels, 2);
  EXPECT_EQ(graph.stats().temporaries_removed, 0);
  graph.launch();
  EXPECT_EQ(y_.host()(7), 9);
}

TEST_F(Fusion, ALoopThatDoesNotNeedAReductionJoinsIt) {
  Scalar<double> second;
  run_expecting(3, 1, 0, [&] {
    total_ = sum_of(x_) * 2;
    add_one(x_, x_);
    second = sum_of(x_);
  });
  EXPECT_EQ(total_.get(), 9900);
  EXPECT_EQ(second.get(), 5050);
}

TEST_F(Fusion, AnIndependentLoopMovesAside) {
  const View<double> other = iota("other", 7);
  run_expecting(4, 2, 0, [&] {
    add_one(y_, x_);
    add_one(other, other);
    add_one(z_, y_);
    add_one(other, other);
  });
  EXPECT_EQ(z_.host()(5), 7);
  EXPECT_EQ(other.host()(5), 7);
}

TEST_F(Fusion, WhatALoopNeedsMovesAheadOfTheKernelItJoins) {
  const View<double> other = iota("other", 5);
  run_expecting(3, 2, 1, [&] {
    const View<double> t("t", n);
    add_one(t, x_);
    const Scalar<double> half = sum_of(other) / 2;
    parallel_for("scale", n, [&](Index i) { y_(i) = t(i) * half(); });
  });
  EXPECT_EQ(y_.host()(3), 20);
}

TEST_F(Fusion, ALoopThatMustRunBetweenKeepsTwoApart) {
  run_expecting(3, 3, 0, [&] {
    add_one(y_, x_);
    parallel_for("edge", 1, [&](Index) { y_(0) = y_(n - 1); });
    add_one(z_, y_);
  });
  EXPECT_EQ(z_.host()(0), n + 1);
}

TEST_F(Fusion, AWriteAfterAShiftedReadIsNotFused) {
  run_expecting(2, 2, 0, [&] {
    parallel_for("read", Range(1, n), [&](Index i) { y_(i) = x_(i - 1); });
    parallel_for("write", Range(1, n), [&](Index i) { x_(i) = -1; });
  });
  EXPECT_EQ(y_.host()(50), 49);
}

TEST_F(Fusion, AWriteAfterAShiftedWriteIsNotFused) {
  run_expecting(2, 2, 0, [&] {
    parallel_for("first", Range(1, n), [&](Index i) { y_(i) = 1; });
    parallel_for("second", Range(1, n), [&](Index i) { y_(i - 1) = 2; });
  });
  EXPECT_EQ(sum_of(y_).get(), 2 * n - 1);
}

TEST_F(Fusion, ADecisionIsNeverReusedForAnotherOffset) {
  for (const int shift : {0, 1, 0, 2}) {
    const View<double> t("t", n + 2);
    parallel_for("write", n, [&](Index i) { t(i) = x_(i); });
    parallel_for("read", n, [&](Index i) { y_(i) = t(i + shift); });
    EXPECT_EQ(y_.host()(20), 20 + shift);
  }
}

TEST_F(Fusion, NorForAnOffsetThatTravelsThroughMemory) {
  for (const int shift : {0, 1}) {
    {
      const View<std::int64_t> where("where", n / 2);
      parallel_for("where", n / 2, [&](Index i) { where(i) = i + shift; });
      parallel_for("read", n / 2, [&](Index i) { y_(i) = x_(i) + x_(where(i)); });
    }
    EXPECT_EQ(y_.host()(20), 40 + shift);
  }
}

TEST_F(Fusion, ATemporaryWrittenInBranchesOrOnlyInPartStillVanishes) {
  const Graph graph = run_expecting(2, 1, 2, [&] {
    const View<double> both("both", n), some("some", n);
    parallel_for("write", n, [&](Index i) {
      if_(x_(i) < 10, [&] { both(i) = 1; }, [&] { both(i) = 2; });
      if_(x_(i) < 5, [&] { some(i) += 100; });
    });
    total_ =
        parallel_reduce("sum", n, Sum<double>{}, [&](Index i, auto& s) { s += both(i) + some(i); });
  });
  graph.launch();
  EXPECT_EQ(total_.get(), 690);
}

TEST_F(Fusion, AGridsInteriorTemporaryVanishes) {
  const View<double, 2> u("u", 9, 9);
  const MDRange<2> interior({1, 1}, {8, 8});
  run_expecting(2, 1, 1, [&] {
    const View<double, 2> t("t", 9, 9);
    parallel_for("write", interior, [&](Index i, Index j) { t(i, j) = i * j; });
    parallel_for("read", interior, [&](Index i, Index j) { u(i, j) = t(i, j); });
  });
  EXPECT_EQ(u.host()(3, 7), 21);
}

TEST_F(Fusion, ATemporaryThatAStencilReadsIsKeptAndZeroedOnEachLaunch) {
  const Graph graph = run_expecting(2, 2, 0, [&] {
    const View<double> t("t", n + 1);
    parallel_for("add", n, [&](Index i) { t(i) += x_(i); });
    parallel_for("shift", n, [&](Index i) { y_(i) = t(i + 1); });
  });
  graph.launch();
  EXPECT_EQ(y_.host()(4), 5);
  EXPECT_EQ(y_.host()(n - 1), 0);
}

TEST_F(Fusion, AViewWithASurvivingHandleIsNoTemporary) {
  View<double> kept;
  run_expecting(2, 1, 0, [&] {
    const View<double> t("t", n);
    kept = t.slice(2, 4);
    add_one(t, x_);
    add_one(y_, t);
  });
  EXPECT_THAT(contents(kept), ElementsAre(3, 4));
}

TEST_F(Fusion, AViewMadeBeforeTheCaptureIsNoTemporary) {
  View<double> counts("counts", n);
  const Graph graph = run_expecting(2, 1, 0, [&] {
    add_one(counts, counts);
    add_one(y_, counts);
    counts = {};
  });
  graph.launch();
  EXPECT_THAT(contents(y_), Each(3));
}

TEST_F(Fusion, WorkThatNothingCanSeeIsDropped) {
  run_expecting(3, 1, 1, [&] {
    add_one(View<double>("unread", 7), x_.slice(0, 7));
    add_one(y_.slice(0, 9), x_.slice(0, 9));
    add_one(y_, z_);
  });
  EXPECT_THAT(contents(y_), Each(1));
}

TEST_F(Fusion, DoesNotContractAcrossLoops) {
  const double third = 1.0 / 3;
  const View<double> a = view_of("a", {third}), out("out", 1);
  run_expecting(2, 1, 1, [&] {
    const View<double> t("t", 1);
    parallel_for("multiply", 1, [=](Index i) { t(i) = a(i) * 3; });
    parallel_for("subtract", 1, [=](Index i) { out(i) = t(i) - 1; });
  });
  EXPECT_EQ(out.host()(0), 0);  // one rounding would leave -2^-54
}

TEST_F(Fusion, KeepsMatrixProductsWithinTheCache) {
  if (!fusing()) GTEST_SKIP() << "fusion is off";
  constexpr int n = 180;  // 250 KiB each
  const View<double, 2> sum("sum", n, n);
  std::vector<View<double, 2>> matrices(12);
  for (auto& matrix : matrices) matrix = View<double, 2>("matrix", n, n);
  const Graph squares = capture([&] {
    for (const auto& m : matrices) {
      parallel_for("square", MDRange<2>({0, 0}, {n, n}), [&](Index i, Index j) {
        for (Index k : serial(0, n)) sum(i, j) += m(i, k) * m(k, j);
      });
    }
  });
  EXPECT_THAT(squares.explain(), HasSubstr("no longer fit the cache"));
}

TEST_F(Fusion, StopsWhereItWouldNotPay) {
  if (!fusing()) GTEST_SKIP() << "fusion is off";
  const View<double> wide("wide", 10000);
  std::vector<View<double>> outputs(40);
  for (auto& output : outputs) output = View<double>("output", 10000);
  const Graph streams = capture([&] {
    for (const auto& output : outputs) add_one(output, wide);
  });
  EXPECT_EQ(streams.stats().kernels, 3);
  EXPECT_THAT(streams.explain(), HasSubstr("too many arrays"));

  const Graph lengthy = capture([&] {
    for (int k = 0; k < 1000; ++k) add_one(x_, x_);
  });
  EXPECT_LT(lengthy.stats().kernels, 20);
  EXPECT_THAT(lengthy.explain(), HasSubstr("too long"));
  lengthy.launch();
  EXPECT_EQ(x_.host()(1), 1001);
}

TEST_F(Fusion, ExplainsWhatItDidAndWhyNotMore) {
  if (!fusing()) GTEST_SKIP() << "fusion is off";
  const Graph graph = capture([&] {
    const View<double> t("t", n);
    add_one(t, x_);
    add_one(y_, t);
    parallel_for("mirror", n, [&](Index i) { z_(i) = y_(n - 1 - i); });
    const Scalar<double> mean = sum_of(z_) / n;
    parallel_for("centre", n, [&](Index i) { z_(i) -= mean(); });
  });
  EXPECT_THAT(graph.explain(),
              AllOf(HasSubstr("5 loops in 3 kernels"), HasSubstr("\"mirror\" (fusion_test.cpp:"),
                    HasSubstr("reads elements of \"y\" that other iterations write"),
                    HasSubstr("needs the result of \"sum\""), HasSubstr("never allocated: \"t\"")));
}

TEST(Forwarding, SeesAStoreThroughAnotherSlice) {
  const View<double> x = iota("x", 4);
  const auto low = x.slice(0, 2), high = x.slice(2, 4);
  parallel_for("low", 4, [=](Index i) { if_(i < 2, [&] { low(i) = 7; }); });
  parallel_for("all", 4, [=](Index i) { x(i) += 1; });
  parallel_for("high", 4, [=](Index i) {
    if_(i >= 2, [&] {
      for (const Index k : serial(0, 5)) high(i - 2) += k;
    });
  });
  EXPECT_THAT(contents(x), ElementsAre(8, 8, 13, 14));
}

TEST(Forwarding, CopesWithAnIndexThatIsItselfForwarded) {
  const View<std::int64_t> p("p", 4);
  const View<double> y("y", 4), before("before", 4), after("after", 4);
  parallel_for("both names", 4, [=](Index i) {
    p(i) = i;
    y(p(i)) = 1;
    before(i) = y(i + 0);
    y(i) = 5;
    after(i) = y(i + 0);
  });
  EXPECT_THAT(contents(before), Each(1));
  EXPECT_THAT(contents(after), Each(5));
}

TEST(Sinking, ALoopMovesOnToTheKernelThatHasItsArrays) {
  const View<double> x("x", 8), p = iota("p", 8), r = iota("r", 8);
  const Graph graph = run_expecting(3, 2, 0, [&] {
    parallel_for("x", 8, [=](Index i) { x(i) += p(i); });
    const Scalar<double> total = sum_of(r);
    parallel_for("p", 8, [=](Index i) { p(i) += total(); });
  });
  if (fusing()) {
    EXPECT_THAT(graph.nodes().back().labels, ElementsAre("x", "p"));
  }
  EXPECT_EQ(sum_of(x).get(), 28);
  EXPECT_EQ(sum_of(p).get(), 28 + 8 * 28);
}

}  // namespace
