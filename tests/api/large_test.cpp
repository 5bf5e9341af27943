// Sizes that only compiled, fused code can afford.
#include "helpers.hpp"

namespace {

TEST(Large, MoreThanTwoToThe32IterationsThroughATemporaryTooBigToAllocate) {
  constexpr std::int64_t n = (std::int64_t{1} << 32) + 5;
  Scalar<std::int64_t> total;
  {
    const View<std::int64_t> odd("odd", std::int64_t{1} << 50);
    parallel_for("odd", n, [=](Index i) { odd(i) = i & 1; });
    total = sum_of(odd.slice(0, n));
  }
  EXPECT_EQ(total.get(), n / 2);
}

TEST(Large, StoresThatBypassTheCacheLandAtAnyAlignment) {
  constexpr std::int64_t n = 20'000'003;
  const View<std::int64_t> x("x", n + 1), y("y", n + 1);
  for (const int shift : {0, 1}) {
    parallel_for("write", n, [=](Index i) {
      x(i + shift) = i;
      y(i) = shift;
    });
    fence();
    EXPECT_EQ(sum_of(x).get(), n * (n - 1) / 2);
    EXPECT_EQ(sum_of(y).get(), n * shift);
  }
}

}  // namespace
