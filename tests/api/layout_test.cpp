#include <span>

#include "helpers.hpp"

namespace {

using Grid = View<double, 2>;

/// Element (i, j) is 100 i + j.
Grid numbered(const Grid& grid) {
  parallel_for("number", MDRange<2>({0, 0}, {grid.extent(0), grid.extent(1)}),
               [=](Index i, Index j) { grid(i, j) = 100 * i + j; });
  return grid;
}

template <int Rank>
std::vector<double> row_by_row(const View<double, Rank>& view) {
  View<double, Rank> copy;
  if constexpr (Rank == 1) copy.resize(view.extent(0));
  if constexpr (Rank == 2) copy.resize(view.extent(0), view.extent(1));
  deep_copy(copy, view);
  return contents(copy);
}

TEST(Layout, ColumnMajorAndTransposed) {
  const Grid a = numbered(Grid("a", ColumnMajor{}, 2, 3));
  EXPECT_THAT(contents(a), ElementsAre(0, 100, 1, 101, 2, 102));
  EXPECT_THAT(row_by_row(a), ElementsAre(0, 1, 2, 100, 101, 102));
  EXPECT_EQ(std::pair(a.stride(0), a.stride(1)), std::pair(1L, 2L));
  EXPECT_EQ(transposed(a).host()(2, 1), 102);
  const Grid square = numbered(Grid("square", 2, 2));
  deep_copy(square, transposed(square));
  EXPECT_THAT(contents(square), ElementsAre(0, 100, 1, 101));
}

TEST(Layout, ALoopOverColumnMajorViewsWalksThemInOrder) {
  const Graph graph = capture([a = Grid("a", ColumnMajor{}, 500, 30)] { numbered(a); });
  EXPECT_THAT(graph.explain(), HasSubstr(optimising() ? "[0, 30) x [0, 500), vectors"
                                         : on_gpu()   ? "[0, 30) x [0, 500)"
                                                      : "[0, 500) x [0, 30)"));
}

// Short rows may run as one long row, but only where that reaches the same elements.
TEST(Layout, ShortRowsWhetherOrNotTheyLieEndToEnd) {
  constexpr std::int64_t rows = 5001;
  for (const std::int64_t width : {2, 3, 13}) {
    for (const std::int64_t unused : {0, 1}) {
      const Grid a = numbered(Grid("a", rows, width)), b = numbered(Grid("b", rows, width));
      const Grid offsets("offsets", rows, width), firsts("firsts", rows, width);
      const MDRange<2> inside({1, 0}, {rows, width - unused});
      const auto alone = [&](auto body) {
        parallel_for("rows", inside, body);
        fence();
      };
      alone([&](Index i, Index j) { b(i, j) += a(i, j) - 2 * a(i - 1, j); });
      alone([&](Index i, Index j) { offsets(i, j) = a(i, j) + j; });
      alone([&](Index i, Index j) { firsts(i, j) = a(i, 0); });
      const auto at = a.host_read(), sums = b.host_read();
      const auto offset = offsets.host_read(), first = firsts.host_read();
      for (std::int64_t i = 1; i < rows; ++i) {
        for (std::int64_t j = 0; j < width; ++j) {
          const bool is_inside = j < width - unused;
          ASSERT_EQ(sums(i, j), at(i, j) + (is_inside ? at(i, j) - 2 * at(i - 1, j) : 0));
          ASSERT_EQ(offset(i, j), is_inside ? at(i, j) + static_cast<double>(j) : 0);
          ASSERT_EQ(first(i, j), is_inside ? at(i, 0) : 0);
        }
      }
    }
  }
}

TEST(Layout, ShortRowsOfElementsThatLieApart) {
  constexpr std::int64_t rows = 301, width = 20;
  for (const std::int64_t depth : {2, 3, 40}) {
    const View<double, 3> a("a", rows, width, depth);
    const Grid b = numbered(Grid("b", rows, width));
    for (const std::int64_t k : {0, 1}) {
      fence();
      parallel_for("level", MDRange<2>({0, 0}, {rows, width}), [&](Index i, Index j) {
        a(i, j, k) = sqrt(a(i, j, 0) * a(i, j, 0) + exp(b(i, j) * 0) - 1) + b(i, j);
      });
    }
    const auto found = a.host_read();
    for (std::int64_t at = 0; at < rows * width * depth; ++at) {
      const std::int64_t i = at / depth / width, j = at / depth % width, k = at % depth;
      ASSERT_EQ(found(i, j, k), k < 2 ? (k + 1) * (100 * i + j) : 0) << at;
    }
  }
}

TEST(Layout, RowsOfThreeAreVectorCode) {
  const View<double, 3> a("a", 4000, 3, 3);
  const Graph graph = capture([&] {
    parallel_for("raise", MDRange<3>({0, 0, 0}, {4000, 3, 3}),
                 [&](Index i, Index j, Index k) { a(i, j, k) += 1; });
  });
  graph.launch();
  EXPECT_EQ(contents(a), std::vector<double>(36'000, 1));
  EXPECT_THAT(graph.explain(), HasSubstr(optimising() ? "vectors of" : "raise"));
}

TEST(Layout, EveryOtherElementFromAStartThatAlternates) {
  constexpr std::int64_t rows = 40, columns = 75;
  const Grid u = numbered(Grid("u", rows, columns));
  std::vector<double> expected = contents(u);
  for (const int colour : {0, 1}) {
    const MDRange<2> half({1, 0}, {rows - 1, (columns - 2) / 2});
    parallel_for("relax", independent(half), [&](Index i, Index pair) {
      const Index j = 2 * pair + 1 + (i + colour) % 2;
      u(i, j) += u(i - 1, j) + u(i + 1, j) + u(i, j - 1) - u(i, j + 1);
    });
    for (std::int64_t i = 1; i < rows - 1; ++i) {
      for (std::int64_t pair = 0; pair < (columns - 2) / 2; ++pair) {
        double* at = &expected[i * columns + 2 * pair + 1 + (i + colour) % 2];
        *at += at[-columns] + at[columns] + at[-1] - at[1];
      }
    }
  }
  EXPECT_EQ(contents(u), expected);
}

TEST(Layout, SubviewsInAnyDimension) {
  const Grid a = numbered(Grid("a", 4, 7));
  EXPECT_THAT(row_by_row(subview(a, All{}, 2)), ElementsAre(2, 102, 202, 302));
  EXPECT_THAT(row_by_row(subview(a, Range(1, 3), Strided(1, 7, 4))),
              ElementsAre(101, 105, 201, 205));
  EXPECT_EQ(subview(a, Range(3, 1), All{}).size(), 0);
  fill(subview(subview(a, Strided(0, 4, 2), All{}), 1, Range(5, 7)), -1);
  EXPECT_THAT(contents(subview(a, 2, Range(4, 7))), ElementsAre(204, -1, -1));
  rotate(subview(a, All{}, 0), subview(a, All{}, 1));
  EXPECT_THAT(contents(subview(a, 3, Range(0, 3))), ElementsAre(301, 300, 302));
}

TEST(Layout, ViewsOfDifferentOrdersRotateTheirContents) {
  const Grid rows = numbered(Grid("rows", 2, 2)), columns("columns", ColumnMajor{}, 2, 2);
  rotate(rows, columns);
  EXPECT_THAT(row_by_row(columns), ElementsAre(0, 1, 100, 101));
}

TEST(Layout, AColumnIsUpdatedWithoutItsNeighbours) {
  const Grid a("a", 3, 2), b("b", 3, 2);
  const Graph graph = capture([&] {
    fill(subview(a, All{}, 0), 1);
    fill(subview(a, Range(0, 2), 1), 2);
  });
  graph.update({{subview(a, All{}, 0), subview(b, All{}, 1)}});
  graph.launch();
  EXPECT_THAT(contents(a), ElementsAre(0, 2, 0, 2, 0, 0));
  EXPECT_THAT(contents(b), ElementsAre(0, 1, 0, 1, 0, 1));
}

TEST(Layout, MisuseIsNamed) {
  const Grid a("a", 4, 7);
  EXPECT_THAT(error_of([&] { subview(a, 4, All{}); }),
              HasSubstr("index 4 is out of bounds: the extent of dimension 0 is 4"));
  EXPECT_THAT(error_of([&] { subview(a, 0, Range(2, 8)); }), HasSubstr("[2, 8) is out of bounds"));
  EXPECT_THAT(error_of([&] { subview(a, 0, Strided(0, 7, 0)); }), HasSubstr("not positive"));
  EXPECT_THAT(error_of([&] { contents(subview(a, All{}, 0)); }), HasSubstr("has gaps"));
  double one = 0;
  EXPECT_THAT(error_of([&] { View<double>::wrap_strided(&one, {1}, {-1}); }),
              HasSubstr("negative"));
  const Graph graph = capture([&] { fill(a, 1); });
  EXPECT_THAT(error_of([&] { graph.update({{a, Grid("b", ColumnMajor{}, 4, 7)}}); }),
              HasSubstr("strides"));
}

struct LikeMdspan {
  static constexpr std::size_t rank() { return 2; }
  [[nodiscard]] double* data_handle() const { return first; }
  [[nodiscard]] static unsigned extent(std::size_t /*d*/) { return 2; }
  [[nodiscard]] static unsigned stride(std::size_t d) { return d == 0 ? 1 : 3; }
  double* first;
};

struct LikeKokkos {
  static constexpr unsigned rank = 1;
  [[nodiscard]] double* data() const { return memory->data(); }
  [[nodiscard]] std::size_t extent(int /*d*/) const { return memory->size(); }
  [[nodiscard]] static std::size_t stride(int /*d*/) { return 1; }
  [[nodiscard]] long use_count() const { return memory.use_count(); }
  std::shared_ptr<std::vector<double>> memory;
};

TEST(Wrapping, OtherLibrariesArraysAreNotCopied) {
  std::vector<double> mine(5, 7);
  numbered(wrap(LikeMdspan{mine.data()}));
  EXPECT_THAT(mine, ElementsAre(0, 100, 7, 1, 101));
  fill(wrap(std::span(mine).first(2)), 3);
  const View<const double> reader = wrap(std::as_const(mine));
  EXPECT_EQ(reader.host_read().data(), mine.data());
  EXPECT_EQ(sum_of(wrap(mine)).get(), 115);
  const View<double> kept = wrap(LikeKokkos{std::make_shared<std::vector<double>>(1000, 2)});
  EXPECT_EQ(sum_of(kept).get(), 2000);
}

TEST(Resize, KeepsWhatFitsAndOutdatesGraphs) {
  Grid a = numbered(Grid("a", ColumnMajor{}, 2, 3));
  const Grid before = a;
  const Graph graph = capture([&] { fill(a, 1); });
  a.resize(2, 3);
  graph.prepare();
  a.resize(3, 2);
  EXPECT_THAT(contents(a), ElementsAre(0, 100, 0, 1, 101, 0));
  EXPECT_EQ(before.host()(1, 2), 102);
  EXPECT_THAT(error_of([&] { graph.launch(); }), AllOf(HasSubstr("\"a\""), HasSubstr("resized")));
  EXPECT_THAT(error_of([&] { graph.launch_async(); }), HasSubstr("resized"));
  EXPECT_THAT(error_of([&] { (void)capture([&] { graph.launch(); }); }), HasSubstr("resized"));
  capture([&] { deep_copy(a, 5); }).launch();
  EXPECT_THAT(contents(a), Each(5));
  EXPECT_THAT(error_of([&] { repeat_captured(1, [&] { a.resize(1, 1); }); }),
              HasSubstr("cannot change size while"));
  EXPECT_THAT(error_of([&] { a.slice(0, 1).resize(1, 1); }), HasSubstr("only a whole view"));
  Grid empty("empty", ColumnMajor{}, 0, 3);
  empty.resize(9, 3);
  EXPECT_EQ(empty.stride(0), 1);
  EXPECT_THAT(error_of([&] { a.resize(-1, 1); }), HasSubstr("negative"));
}

TEST(Layout, AnIndexThatIsDataMayPickTheOnlyRow) {
  const Grid u = numbered(Grid("u", 1, 100));
  const View<double> y("y", 99);
  const Variable<int> row("row");
  parallel_for("pairs", 99, [=](Index j) { y(j) = u(row(), j) + u(row(), j + 1); });
  EXPECT_EQ(sum_of(y).get(), 99 * 99);
  parallel_for("guarded", 99, [=](Index j) {
    const Index r = select((j & 3) == 0, -1'000'000, 0);
    if_(r >= 0, [&] { y(j) -= 2 * u(r, j) + 1; });
  });
  EXPECT_EQ(sum_of(y).get(), 25 * 97);
}

TEST(Layout, AReductionDoesNotDragALoopOutOfItsOrder) {
  const Grid a("a", ColumnMajor{}, 100, 100);
  Scalar<int> count;
  run_expecting(2, 2, 0, [&] {
    numbered(a);
    count = parallel_reduce("count", MDRange<2>({0, 0}, {100, 100}), Sum<int>{},
                            [=](Index i, Index j, auto& n) {
                              n += 1;
                              a(i, j) += 1;
                            });
  });
  EXPECT_EQ(count.get(), 100 * 100);
}

}  // namespace
