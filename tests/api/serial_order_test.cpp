// A reduction gives the result of its body called for each index in order, or an error.
#include <cmath>
#include <complex>

#include "helpers.hpp"

namespace {

constexpr std::int64_t length = 40'000;

/// Few distinct values, so that there are many ties.
double tied_value(std::int64_t k) { return static_cast<double>((k * 7919 + 11) % 19 - 9); }

View<double> tied(std::initializer_list<std::int64_t> nans = {}) {
  const View<double> x("x", length);
  const auto host = x.host();
  for (std::int64_t k = 0; k < length; ++k) host(k) = tied_value(k);
  for (const std::int64_t k : nans) host(k) = NAN;
  return x;
}

template <class Reducer>
using BodyFor = std::function<void(Index, detail::AccumulatorOf<Reducer>&)>;

/// The result as a loop of its own, and as a nested one.
std::pair<double, double> greatest(const BodyFor<Max<double>>& body) {
  return {parallel_reduce("outer", length, Max<double>{}, body).get(),
          traced([&] { return parallel_reduce(inner(length), Max<double>{}, body); })};
}

std::pair<std::int64_t, std::int64_t> place_of_least(const BodyFor<MinLoc<double>>& body) {
  return {parallel_reduce("outer", length, MinLoc<double>{}, body).loc.get(),
          traced([&] { return parallel_reduce(inner(length), MinLoc<double>{}, body).loc; })};
}

template <class Reducer>
void expect_refused(const BodyFor<Reducer>& body, const char* advice) {
  EXPECT_THAT(error_of([&] { parallel_reduce("outer", 9, Reducer{}, body); }), HasSubstr(advice));
  EXPECT_THAT(error_of([&] {
                parallel_for("rows", 2, [&](Index) { parallel_reduce(inner(9), Reducer{}, body); });
              }),
              HasSubstr(advice));
}

TEST(SerialOrder, ANanIsIgnoredOrKeptAsTheBodySays) {
  const View<double> x = tied({19, 30'001});
  const auto ignored = testing::Pair(9, 9);
  EXPECT_THAT(greatest([=](Index i, auto& m) { m = max(m, x(i)); }), ignored);
  EXPECT_THAT(greatest([=](Index i, auto& m) { m = fmax(x(i), m); }), ignored);
  EXPECT_THAT(greatest([=](Index i, auto& m) { if_(x(i) > m, [&] { m = x(i); }); }), ignored);
  const auto kept = testing::Pair(testing::IsNan(), testing::IsNan());
  EXPECT_THAT(greatest([=](Index i, auto& m) { m = select(isnan(x(i)), x(i), max(m, x(i))); }),
              kept);
  EXPECT_THAT(greatest([=](Index i, auto& m) {
                return_if(isnan(m) | (x(i) <= m));
                m = x(i);
              }),
              kept);
}

TEST(SerialOrder, ANanWhosePlaceMattersIsAnError) {
  const auto reversed = [](const View<double>& x) {
    return [=](Index i, Val<double>& m) { m = max(x(i), m); };
  };
  EXPECT_THAT(greatest(reversed(tied())), testing::Pair(9, 9));
  EXPECT_THAT(error_of([&] { greatest(reversed(tied({19}))); }),
              HasSubstr("depends on where that stands"));
}

TEST(SerialOrder, TiesGoToTheFirstOrTheLast) {
  const View<double> x = tied();
  std::int64_t first = -1, last = -1;
  for (std::int64_t k = 0; k < length; ++k) {
    if (tied_value(k) == -9) last = (k * 31) % 1000;
    if (first < 0) first = last;
  }
  EXPECT_THAT(place_of_least(
                  [=](Index i, auto& m) { if_(x(i) < m.val, [&] { m = {x(i), i * 31 % 1000}; }); }),
              testing::Pair(first, first));
  EXPECT_THAT(place_of_least([=](Index i, auto& m) {
                m.loc = select(x(i) <= m.val, i * 31 % 1000, m.loc);
                m.val = min(m.val, x(i));
              }),
              testing::Pair(last, last));

  ScalarLoc<double> in_rows;
  Scalar<int> count;
  const MDRange<2> rows({0, 0}, {200, 200});
  run_expecting(2, 1, 0, [&] {
    count = parallel_reduce("count", rows, Sum<int>{}, [](Index, Index, auto& n) { n += 1; });
    in_rows = parallel_reduce("rows", rows, MinLoc<double>{}, [=](Index i, Index j, auto& m) {
      return_if(!(x(200 * i + j) <= m.val));
      m = {x(200 * i + j), (200 * i + j) * 31 % 1000};
    });
  });
  EXPECT_EQ(std::pair(in_rows.loc.get(), count.get()), std::pair(last, 40'000));
}

TEST(SerialOrder, TheWrongOperationIsAnError) {
  const View<double> x = tied();
  const char* const minimum = "write m = min(m, value)";
  expect_refused<Min<double>>([=](Index i, auto& m) { if_(x(i) > m, [&] { m = x(i); }); }, minimum);
  expect_refused<Min<double>>([=](Index i, auto& m) { m = select(x(i) < m, m, x(i)); }, minimum);
  expect_refused<Min<double>>([=](Index i, auto& m) { m = select(x(i) < m, x(i + 1), m); },
                              minimum);
  expect_refused<Min<double>>([=](Index i, auto& m) { if_(x(i) < m, [&] { x(i) = m = x(i); }); },
                              "depends on it");
  expect_refused<MinLoc<double>>([=](Index i, auto& m) { m = max(m, {x(i), i}); }, "MinLoc");
  expect_refused<LogicalAnd>([=](Index i, auto& all) { all |= x(i) > 0; }, "all &= value");
  expect_refused<Prod<int>>([=](Index i, auto& p) { p /= i; }, "product *= value");
  expect_refused<Prod<std::complex<double>>>([=](Index i, auto& p) { p += x(i); }, "*= value");
  expect_refused<Max<std::array<double, 3>>>([=](Index i, auto& bins) { bins(i % 3) += x(i); },
                                             "m = max(m, value)");
}

TEST(SerialOrder, ANarrowAccumulatorIsRightOrAnError) {
  const View<double> x = tied();
  expect_refused<Sum<int>>([=](Index i, auto& sum) { sum += x(i); }, "lose a float's fraction");
  const auto least = [](std::int64_t from) {
    return parallel_reduce("least", 99, Min<int>{}, [=](Index i, auto& m) { m = min(m, from + i); })
        .get();
  };
  EXPECT_EQ(least(-5), -5);
  EXPECT_THAT(error_of([&] { least(-(std::int64_t{1} << 40)); }), HasSubstr("cannot hold"));
  EXPECT_THAT(error_of([&] {
                parallel_reduce("halves", 99, MinLoc<int>{}, [=](Index i, auto& m) {
                  if_(x(i) / 2 < m.val, [&] { m = {x(i) / 2, i}; });
                }).loc.get();
              }),
              HasSubstr("cannot hold"));
}

TEST(SerialOrder, ACheckThatAnAccumulatorGuardsIsMadeOnlyWhereTheSerialLoopMakesIt) {
  const View<double> x = iota("x", 600);
  const auto [least, sum] = parallel_reduce(
      "rising", MDRange<2>({0, 0}, {3, 200}), std::tuple{MinLoc<double>{}, Sum<double>{}},
      [=](Index i, Index j, auto& m, Val<double>& total) {
        total += x(200 * i + j);
        if_(x(200 * i + j) < m.val, [&] {
          assert_(i + j == 0, "only the first is the least so far");
          m.val = x(200 * i + j), m.loc = i + j;
        });
      });
  EXPECT_EQ(least.loc.get(), 0);
  EXPECT_EQ(sum.get(), 599 * 300);
}

}  // namespace
