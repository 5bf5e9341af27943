#include "helpers.hpp"

namespace {

TEST(Explain, PutsTheCostliestKernelsFirstAndNumbersThemAsTheProfileDoes) {
  if (!optimising() || !fusing()) GTEST_SKIP() << "it is about fused vector code";
  constexpr int n = 5000;
  const View<double> x("x", n), y("y", n), z("z", n + 20);
  const View<int> from("from", n);
  const Graph graph = capture([&] {
    parallel_for("make", n, [=](Index i) { y(i) = x(i) + 1; });
    for (int k = 1; k < 12; ++k) parallel_for("edge", k, [=](Index i) { z(i) += 1; });
    parallel_for("chase", n, [=](Index i) {
      Index at = i;
      for ([[maybe_unused]] const Index hop : serial(0, 50)) at = from(at);
      x(i) = y(at);
    });
  });
  const auto kernels = graph.profile().kernels;
  const auto chase = std::ranges::find(kernels, "chase", &KernelProfile::name);
  ASSERT_NE(chase, kernels.end());
  const std::string text = graph.explain();
  EXPECT_THAT(text, testing::ContainsRegex(
                        "by estimate:\n  [0-9]+% in kernel " + std::to_string(chase->node) +
                        ", scalar code: \"chase\"[^\n]*\n"
                        "    it is scalar because [^\n]*\"from\", \"y\"\n"
                        "    not fused with \"make\"[^\n]*: it reads elements of \"y\""));
  EXPECT_THAT(text, HasSubstr("kernel " + std::to_string(chase->node) + " was not fused with it"));
}

}  // namespace
