// Copies that become exchanges, and zero-fills that shrink, leave what the loops would have.
#include "helpers.hpp"

namespace {

class LargeArrays : public testing::Test {
 protected:
  static constexpr int length = 5000;
  using Line = View<double>;

  static void blend(const Line& to, const Line& a, const Line& b) {
    parallel_for("blend", Range(1, length - 1),
                 [&](Index i) { to(i) = a(i - 1) / 2 + b(i + 1) / 3; });
  }

  static void copy_inside(const Line& to, const Line& from) {
    parallel_for("copy", Range(1, length - 1), [&](Index i) { to(i) = from(i); });
  }

  template <class Record>
  static void expect_as_written(const Record& record) {
    const auto results = [&](bool fuse) {
      const std::array lines{Line("a", length), Line("b", length), Line("c", length),
                             Line("d", length)};
      for (int k = 0; k < 4; ++k)
        parallel_for("start", length, [&](Index i) { lines[k](i) = cast<double>(i % (7 + k)); });
      const Graph graph = capture([&] { std::apply(record, lines); }, {.fuse = fuse});
      graph.launch();
      graph.launch();
      std::vector<double> all;
      for (const Line& line : lines) std::ranges::copy(line.host(), std::back_inserter(all));
      return all;
    };
    EXPECT_TRUE(results(true) == results(false));
  }
};

TEST_F(LargeArrays, OneSourceIsCopiedToTwo) {
  expect_as_written([](const Line& p, const Line& q, const Line&, const Line&) {
    repeat(4, [&] {
      const Line next("next", length);
      blend(next, p, q);
      copy_inside(p, next);
      copy_inside(q, next);
    });
  });
}

TEST_F(LargeArrays, OneCopysTargetIsAnothersSource) {
  expect_as_written([](const Line& a, const Line& b, const Line& c, const Line& d) {
    repeat(4, [&] {
      blend(b, c, c);
      blend(a, b, b);
      copy_inside(b, a);
      blend(d, b, c);
      copy_inside(c, b);
    });
  });
}

TEST_F(LargeArrays, AnEdgeComesFromTheFarSideOfAFieldThatThenRotatesIn) {
  expect_as_written([](const Line& u, const Line& v, const Line&, const Line&) {
    repeat(5, [&] {
      parallel_for("edge", 1, [&](Index i) { u(i) = v(length - 2); });
      rotate(u, v);
      parallel_for("halve", length, [&](Index i) { u(i) = u(i) / 2; });
    });
  });
}

TEST_F(LargeArrays, ASerialLoopReadsWhatItHasNotYetWritten) {
  expect_as_written([](const Line& x, const Line& y, const Line&, const Line&) {
    constexpr int row = 50;
    const View<double, 2> t("t", length / row, row);
    parallel_for("rows", length / row, [&](Index i) {
      for (const Index j : serial(0, row)) {
        t(i, j) = x(i * row + j);
        y(i * row + j) = t(i, row - 1 - j);
      }
    });
  });
}

}  // namespace
