#include "helpers.hpp"

namespace {

template <class T>
void expect_reductions(std::int64_t n) {
  const auto own = [](std::int64_t k) { return static_cast<double>(k % 13 - 6 + me()) / 4; };
  const View<T> sums = made<T>(n, own), most = made<T>(n, own);
  all_reduce(world(), sums);
  all_reduce(world(), most, Max<T>{});
  const double extra = ranks() * (ranks() - 1) / 2.0;
  EXPECT_EQ(wrong_in(sums, [&](std::int64_t k) { return ((k % 13 - 6) * ranks() + extra) / 4; }),
            0);
  EXPECT_EQ(wrong_in(most, [](std::int64_t k) { return (k % 13 - 7 + ranks()) / 4.0; }), 0);
}

TEST(Collectives, SixteenBitFloats) {
  for (const std::int64_t n : {1, 13, 5001}) {
    expect_reductions<Float16>(n);
    expect_reductions<BFloat16>(n);
  }
}

}  // namespace
