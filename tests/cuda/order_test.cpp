// Reductions and scans keep the documented order under every knob, across warps and blocks.
#include "helpers.hpp"

namespace {

using Order = GpuTest;

constexpr std::array configs{
    "", "block=32 items=1 unroll=8", "block=64 items=8 unroll=1 trigger=exit",
    "block=1024 items=2 unroll=2 trigger=late", "block=32 items=4 merge=0"};
constexpr std::int64_t run = 128;

/// Of very different sizes, so that any other order gives other bits.
View<float> awkward(std::int64_t n) {
  const View<float> view("awkward", n);
  std::uint32_t state = 1;
  for (float& value : view.host()) {
    state = state * 1664525 + 1013904223;
    value = std::ldexp(static_cast<float>(state >> 8) - 8e6F, -static_cast<int>(state >> 28));
  }
  return view;
}

float total_in_lanes(std::span<const float> values, std::size_t count) {
  std::vector<float> lanes(count);
  for (std::size_t k = 0; k < values.size(); ++k) lanes[k % count] += values[k];
  for (std::size_t half = count / 2; half > 0; half /= 2) {
    for (std::size_t k = 0; k < half; ++k) lanes[k] += lanes[k + half];
  }
  return lanes[0];
}

std::vector<float> totals_of_runs(std::span<const float> values, std::size_t row) {
  std::vector<float> totals;
  for (std::size_t at = 0, length = 0; at < values.size(); at += length) {
    length = std::min<std::size_t>(run, row - at % row);
    totals.push_back(total_in_lanes(values.subspan(at, length), 16));
  }
  return totals;
}

float tree_of(std::span<const float> totals) {
  if (totals.size() <= 1) return totals.empty() ? 0 : totals[0];
  const std::size_t left = std::bit_floor(totals.size() - 1);
  return tree_of(totals.first(left)) + tree_of(totals.subspan(left));
}

TEST_F(Order, OfASumDependsOnItsRangeAlone) {
  const View<float> x = awkward(140'001);
  const std::vector<float> values = contents(x);
  const Variable<std::int64_t> count("count", 0);
  Scalar<float> whole, rows, counted;
  const Graph graph = capture([&] {
    whole = sum_of(x);
    rows = parallel_reduce("rows", MDRange<2>({0, 0}, {37, 300}), Sum<float>{},
                           [=](Index i, Index j, Val<float>& sum) { sum += x(300 * i + j); });
    counted = parallel_reduce("counted", count, Sum<float>{},
                              [=](Index i, Val<float>& sum) { sum += x(i); });
  });
  for (std::size_t k = 0; k < configs.size(); ++k) {
    const std::size_t n = std::array{0, 1, 129, 4097, 33'333}[k];
    count.set(n);
    graph.configure(configs[k]);
    graph.launch();
    EXPECT_EQ(whole.get(), tree_of(totals_of_runs(values, values.size()))) << configs[k];
    EXPECT_EQ(rows.get(), tree_of(totals_of_runs(std::span(values).first(37 * 300), 300)))
        << configs[k];
    EXPECT_EQ(counted.get(), tree_of(totals_of_runs(std::span(values).first(n), n))) << configs[k];
  }
}

TEST_F(Order, OfAScanDependsOnItsRangeAlone) {
  constexpr std::int64_t n = 37'003;
  const View<float> x = awkward(n), sums("sums", n);
  const View<int> counts("counts", n);
  Scalar<float> total;
  Scalar<int> positives;
  const Graph graph = capture([&] {
    total = parallel_scan("sums", n, Sum<float>{},
                          [=](Index i, Val<float>& partial, bool) { sums(i) = partial += x(i); });
    positives = parallel_scan("counts", n, Sum<int>{}, [=](Index i, Val<int>& partial, bool) {
      counts(i) = partial;
      partial += cast<int>(x(i) > 0);
    });
  });
  const std::vector<float> values = contents(x);
  const std::vector<float> totals = totals_of_runs(values, n);
  std::vector<float> expected_sums;
  std::vector<int> expected_counts;
  float before = 0;
  int seen = 0;
  for (std::int64_t k = 0; k < n; ++k) {
    if (k > 0 && k % run == 0) before += totals[k / run - 1];
    expected_sums.push_back((k % run == 0 ? before : expected_sums.back()) + values[k]);
    expected_counts.push_back(std::exchange(seen, seen + (values[k] > 0 ? 1 : 0)));
  }
  for (const char* config : configs) {
    graph.configure(config);
    for (int launch = 0; launch < (*config ? 1 : 2); ++launch) graph.launch();
    EXPECT_TRUE(contents(sums) == expected_sums) << config;
    EXPECT_TRUE(contents(counts) == expected_counts) << config;
    EXPECT_EQ(total.get(), expected_sums.back());
    EXPECT_EQ(positives.get(), seen);
  }
}

TEST_F(Order, OfANestedSumIsKeptByTeams) {
  constexpr std::int64_t rows = 300;
  const View<float> x = awkward(rows * 21), sums("sums", rows);
  const Variable<int> visits("visits", 0);
  Scalar<float> total;
  const Graph graph = capture([&] {
    total = parallel_reduce("rows", rows, Sum<float>{}, [=](Index i, Val<float>& all) {
      sums(i) = parallel_reduce(inner(0, i % 22), Sum<float>{},
                                [&](Index k, Val<float>& sum) { sum += x(21 * i + k); });
      atomic_add(visits(), 1);
      all += sums(i);
    });
  });
  EXPECT_THAT(graph.explain(), HasSubstr("in teams of 8"));
  graph.launch();
  const std::vector<float> values = contents(x);
  std::vector<float> expected(rows);
  for (std::int64_t i = 0; i < rows; ++i)
    expected[i] = total_in_lanes(std::span(values).subspan(21 * i, i % 22), 8);
  EXPECT_EQ(contents(sums), expected);
  EXPECT_EQ(total.get(), tree_of(totals_of_runs(expected, rows)));
  EXPECT_EQ(visits.get(), rows);
}

}  // namespace
