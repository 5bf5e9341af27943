#include <sys/mman.h>
#include <unistd.h>

#include "helpers.hpp"

namespace {

constexpr int n = 45;  // several vectors and a tail

/// Runs `traced` for 0 to n - 1, and compares it with the same logic in plain C++.
template <class Traced, class Plain>
void expect_same(Traced body, Plain plain) {
  const View<std::int64_t> y("y", n);
  parallel_for("body", n, [&](Index i) { body(i, y(i)); });
  for (int k = 0; k < n; ++k) EXPECT_EQ(y.host_read()(k), plain(k)) << "at " << k;
}

TEST(ControlFlow, NestedBranches) {
  expect_same(
      [](const Index& i, Index& y) {
        Index v = 1;
        if_(i % 2 == 0, [&] { if_(i > 20, [&] { v = 2; }, [&] { v = 3; }); }, [&] { v += i; });
        y = v;
      },
      [](int i) { return i % 2 == 1 ? 1 + i : 3 - int{i > 20}; });
}

TEST(ControlFlow, SerialWithBreakAndContinue) {
  expect_same(
      [](const Index& i, Index& y) {
        for (Index k : serial(i / 2, i)) {
          continue_if(k % 3 == 0);
          break_if(y > 50);
          y += k;
          k = 1000;  // only a copy of the counter
        }
      },
      [](int i) {
        int y = 0;
        for (int k = i / 2; k < i && y <= 50; ++k) y += k % 3 == 0 ? 0 : k;
        return y;
      });
}

TEST(ControlFlow, WhileRunsADifferentLengthInEachLane) {
  expect_same(
      [](const Index& i, Index& steps) {
        Index v = i + 1;
        while_([&] { return v != 1; },
               [&] {
                 v = select(v % 2 == 0, v / 2, 3 * v + 1);
                 ++steps;
               });
      },
      [](int i) {
        int steps = 0;
        for (int v = i + 1; v != 1; ++steps) v = v % 2 == 0 ? v / 2 : 3 * v + 1;
        return steps;
      });
}

TEST(ControlFlow, ReturnLeavesNestedLoops) {
  expect_same(
      [](const Index& i, Index& y) {
        for (const Index a : serial(2, 6)) {
          for (const Index b : serial(a, 9)) {
            y = a;
            return_if(a * b == i);
          }
        }
        y = -1;
      },
      [](int i) {
        for (int a = 2; a < 6; ++a) {
          if (i % a == 0 && i / a >= a && i / a < 9) return a;
        }
        return -1;
      });
}

TEST(ControlFlow, AnEndlessConditionIsFineWithABreak) {
  expect_same(
      [](const Index& i, Index& y) { while_([] { return true; }, [&] { break_if(++y > i); }); },
      [](int i) { return i + 1; });
}

TEST(ControlFlow, ReturnLeavesOnlyItsOwnLoopInAFusedKernel) {
  const View<int> x("x", 4), y("y", 4);
  run_expecting(2, 1, 0, [&] {
    parallel_for("some", 4, [=](Index i) {
      return_if(i % 2 == 0);
      x(i) = 5;
    });
    parallel_for("all", 4, [=](Index i) { y(i) = x(i) + 1; });
  });
  EXPECT_THAT(contents(y), ElementsAre(1, 6, 1, 6));
}

TEST(ControlFlow, GuardedAccessesNeverTouchTheNextPage) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* pages = static_cast<char*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  const auto x = View<double>::wrap(reinterpret_cast<double*>(pages + page) - 5, 5);
  const View<int> y("y", n);
  parallel_for("guarded", n, [=](Index i) {
    if_(i < 5, [&] { x(i) = i; });
    y(i) =
        and_then(i < 5, [&] { return x(i) > 2; }) + 2 * or_else(i >= 0, [&] { return x(9) > 0; });
  });
  EXPECT_EQ(sum_of(x).get(), 10);
  EXPECT_EQ(sum_of(y).get(), 2 + 2 * n);
  parallel_for("guarded by data", 5,
               [=](Index i) { if_(y(i) == 2, [&] { y(i) = cast<int>(x(i + 1) + 10 * x(i)); }); });
  EXPECT_THAT(contents(subview(y, Range(0, 5))), ElementsAre(1, 12, 23, 3, 3));
  munmap(pages, 2 * page);
}

TEST(ControlFlow, GathersScattersAndReversals) {
  const View<int> order = view_of<int>("order", {2, 0, 3, 1});
  const View<double> x = iota("x", 4), gathered("gathered", 4), scattered("scattered", 4);
  parallel_for("both", 4, [=](Index i) {
    gathered(i) = x(order(i));
    scattered(order(i)) = x(3 - i);
  });
  EXPECT_THAT(contents(gathered), ElementsAre(2, 0, 3, 1));
  EXPECT_THAT(contents(scattered), ElementsAre(2, 0, 3, 1));
}

}  // namespace
