#include "helpers.hpp"

namespace {

std::vector<std::uint32_t> philox_of(const std::array<std::uint32_t, 6>& input) {
  const View<std::uint32_t> out("out", 4);
  parallel_for("philox", 1, [&](Index) {
    const auto words = philox({input[0], input[1], input[2], input[3]}, {input[4], input[5]});
    for (int k = 0; k < 4; ++k) out(k) = words[k];
  });
  return contents(out);
}

/// From the file kat_vectors of Random123, by D. E. Shaw Research.
TEST(Random, PhiloxGivesTheKnownAnswers) {
  EXPECT_THAT(philox_of({}), ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(philox_of({~0U, ~0U, ~0U, ~0U, ~0U, ~0U}),
              ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
  EXPECT_THAT(philox_of({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0}),
              ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

TEST(Random, ASequenceDependsOnItsThreeNumbersAlone) {
  const auto second_draw = [](std::uint64_t seed, std::uint64_t stream, int step) {
    return traced([&] {
      Random random(seed, stream, step);
      Val<std::uint64_t> last;
      for ([[maybe_unused]] Index draw : serial(0, 2)) last = random.bits();
      return last;
    });
  };
  const std::vector<std::uint32_t> words = philox_of({1, 7, 5, 6, 3, 4});
  EXPECT_EQ(second_draw(4ULL << 32 | 3, 6ULL << 32 | 5, 7),
            std::uint64_t{words[1]} << 32 | words[0]);
}

TEST(Random, UniformAndNormalHaveTheirMoments) {
  constexpr int n = 20'000;
  const auto [sums, least, greatest] = parallel_reduce(
      "moments", n, std::tuple{Sum<std::array<double, 5>>{}, Min<float>{}, Max<float>{}},
      [=](Index i, auto& sum, auto& low, auto& high) {
        Random random(42, i);
        const Val<float> u = random.uniform<float>();
        const Val<double> z = random.normal();
        const std::array<Val<double>, 5> terms{u, z, z * z, z * z * z * z, u * z};
        for (int k = 0; k < 5; ++k) sum(k) += terms[k] / n;
        low = min(low, u);
        high = max(high, u);
      });
  const std::array expected{0.5, 0.0, 1.0, 3.0, 0.0}, tolerance{0.008, 0.03, 0.04, 0.3, 0.02};
  for (int k = 0; k < 5; ++k) EXPECT_NEAR(sums[k].get(), expected[k], tolerance[k]) << k;
  EXPECT_THAT(least.get(), AllOf(testing::Ge(0), testing::Lt(0.001)));
  EXPECT_THAT(greatest.get(), AllOf(testing::Gt(0.999), testing::Lt(1)));
}

}  // namespace
