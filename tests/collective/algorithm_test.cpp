#include <bit>
#include <cmath>

#include "helpers.hpp"

namespace {

TEST(Algorithms, EachIsRightOnOneToSixteenRanksAndSurvivesItsFile) {
  ASSERT_EQ(algorithms().size(), 18);
  for (const Algorithm& algorithm : algorithms()) {
    for (int ranks = 1; ranks <= 16; ++ranks) {
      const bool has_root = algorithm.collective >= Collective::Broadcast &&
                            algorithm.collective != Collective::SendRecv;
      const int root = has_root ? ranks / 3 : 0;
      const Plan plan = build(algorithm.name, ranks, {.instances = 1 + ranks % 3, .root = root});
      const Plan written = Plan::parse(plan.to_json());
      EXPECT_EQ(written.verify().text(), "") << plan.name();
      EXPECT_EQ(written.collective(), algorithm.collective);
      expect_runs_right(plan, root);
      expect_runs_right(written, root);
    }
  }
}

TEST(Algorithms, AllPairsIsSevenInstructions) {
  for (int ranks = 2; ranks <= 16; ++ranks) {
    EXPECT_EQ(instructions_of(build("allreduce_allpairs", ranks), ranks - 1),
              "rlxsignal rlxwait nop rres nop signal wait");
  }
}

TEST(Algorithms, OthersAreAsShortAsTheyCanBe) {
  const auto of = [](const char* name) { return instructions_of(build(name, 8)); };
  EXPECT_EQ(of("allreduce_allpairs_get"),
            "rlxsignal rlxwait nop rre nop signal wait nop get nop signal wait");
  EXPECT_EQ(of("allreduce_nvls"), "rlxsignal rlxwait nop glres nop signal wait");
  EXPECT_EQ(of("allgather"), "rlxsignal rlxwait nop put nop signal wait");
  EXPECT_EQ(of("reducescatter"), "rlxsignal rlxwait nop rre nop signal wait");
  EXPECT_EQ(of("sendrecv"), "signal wait pwsf wait");
  EXPECT_EQ(build("allreduce_allpairs_packet", 8).steps().find("signal"), std::string::npos);
}

double tree_sum(const RankData& inputs, std::size_t k, std::size_t first, std::size_t count) {
  if (count == 1) return inputs[first][k];
  const std::size_t half = std::bit_ceil(count) / 2;
  return tree_sum(inputs, k, first, half) + tree_sum(inputs, k, first + half, count - half);
}

TEST(Algorithms, TheClaimOfAFixedTreeShowsInTheBits) {
  for (const Algorithm& algorithm : algorithms()) {
    for (int ranks = 1; ranks <= 16 && algorithm.collective == Collective::AllReduce; ++ranks) {
      const Plan plan = build(algorithm.name, ranks);
      RankData inputs = random_inputs(ranks, 2000);
      for (auto& input : inputs)
        std::ranges::transform(input, input.begin(), [](double x) { return 1 / (x + 1); });
      std::vector<double> tree(2000);
      for (std::size_t k = 0; k < tree.size(); ++k) tree[k] = tree_sum(inputs, k, 0, ranks);
      const RankData outputs = plan.run(inputs);
      EXPECT_TRUE(outputs == RankData(ranks, outputs[0])) << plan.name();
      const bool claimed = plan.verify().fixed_tree;
      // A switch's order is its own, whatever a simulator does.
      EXPECT_EQ(claimed, outputs[0] == tree && (algorithm.name != "allreduce_nvls" || ranks < 3))
          << plan.name();
      EXPECT_TRUE(claimed || algorithm.name != "allreduce_halving_doubling") << plan.name();
    }
  }
}

TEST(Algorithms, AMinimumOrMaximumKeepsANanFromAnyRank) {
  for (const std::string reduction : {"min", "max"}) {
    std::string text = build("allreduce_ring", 3).to_json();
    for (std::size_t at = 0; (at = text.find(R"("sum")", at)) != std::string::npos;)
      text.replace(at + 1, 3, reduction);
    const Plan plan = Plan::parse(text);
    RankData inputs(3, std::vector<double>(9, 1.0));
    for (int k = 0; k < 9; ++k) inputs[k % 3][k] = std::nan("");
    for (const std::vector<double>& output : plan.run(inputs))
      EXPECT_EQ(std::ranges::count_if(output, [](double x) { return std::isnan(x); }), 9);
  }
}

TEST(Algorithms, ManyRanksAndShortNodes) {
  for (const char* name : {"allreduce_allpairs", "allreduce_ring", "allreduce_allpairs_packet"}) {
    const Plan written = Plan::parse(build(name, 40).to_json());
    EXPECT_EQ(written.verify().text(), "");
    expect_runs_right(written);
  }
  for (const int per_node : {1, 2, 5, 13, 100})
    expect_runs_right(
        Plan::parse(build("allreduce_two_level", 13, {.ranks_per_node = per_node}).to_json()));
}

TEST(Algorithms, TrafficIsTheTextbooks) {
  const std::vector<Link> links = build("allreduce_ring", 4, {.instances = 2}).links(4000);
  ASSERT_EQ(links.size(), 4);
  for (const Link& link : links) {
    EXPECT_EQ(link.to, (link.from + 1) % 4);
    EXPECT_EQ(link.bytes, 2 * 3 * 1000);
  }
}

TEST(Algorithms, BadRequests) {
  EXPECT_THAT(error_of([] { return build("ring", 4); }),
              HasSubstr("there are: allreduce_allpairs, "));
  for (const Algorithm& algorithm : algorithms()) {
    for (const int ranks : {0, -1, 1025, std::numeric_limits<int>::max()})
      EXPECT_THAT(error_of([&] { return build(algorithm.name, ranks); }),
                  HasSubstr("ranks must be from 1 to 1024"));
  }
  EXPECT_THAT(error_of([] { return build("broadcast", 4, {.root = 4}); }),
              HasSubstr("root must be from 0 to 3"));
  EXPECT_THAT(error_of([] { return build("allreduce_ring", 1024); }), HasSubstr("over the limit"));
  const Plan plan = build("alltoall", 2);
  EXPECT_THAT(error_of([&] { return plan.run({{1, 2}}); }),
              HasSubstr("2 ranks, but is given 1 input"));
  EXPECT_THAT(error_of([&] { return plan.run({{1, 2}, {1}}); }), HasSubstr("must be equal"));
  EXPECT_THAT(error_of([&] { return plan.run({{1}, {1}}); }), HasSubstr("shared evenly"));
}

}  // namespace
