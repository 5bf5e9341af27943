// The stand-in's race checks see one process. This runs all ranks' kernels in one, a step at a
// time, in orders that would show a wait for the wrong post.
#include <filesystem>
#include <map>
#include <random>
#include <set>
#include <span>

#include "collective/kernel_plan.hpp"
#include "helpers.hpp"

namespace {

class Simulation {
 public:
  Simulation(const Plan& plan, int most_blocks) : plan_(plan) {
    for (int rank = 0; rank < plan.ranks(); ++rank)
      kernels_.push_back(kernel_plan_of(plan, rank, most_blocks));
    share_ = kernels_[0].share_cells;
    inputs_.resize(plan.ranks());
    std::mt19937 dice;
    for (auto& input : inputs_)
      std::generate_n(std::back_inserter(input), plan.input_size(share_), dice);
    expected_ = where_defined(plan.collective(), plan.verify().root, plan.run(inputs_, 0));
  }

  /// Makes the `nth` wait of rank 0 one for nothing. False if it has none.
  bool drop_wait(int nth) {
    for (auto& block : kernels_[0].blocks) {
      for (KernelStep& step : block) {
        if (step.kind != KernelStep::Kind::Wait || nth-- > 0) continue;
        step = {};
        return true;
      }
    }
    return false;
  }

  bool is_right(std::uint64_t seed) {
    struct Block {
      int rank;
      std::span<const KernelStep> left;
    };
    std::vector<Block> blocks;
    cells_.clear();
    raised_.clear();
    for (int rank = 0; rank < plan_.ranks(); ++rank) {
      for (const auto& steps : kernels_[rank].blocks) blocks.push_back({rank, steps});
      for (int k = 0; k < std::ssize(inputs_[rank]); ++k)
        cells_[{rank, kernels_[rank].input_cell + k, false}] = inputs_[rank][k];
    }
    // Each block runs for as long as it can, so that some get far ahead of others.
    std::ranges::shuffle(blocks, std::mt19937_64(seed));
    const auto can_step = [&](const Block& block) {
      return !block.left.empty() && try_step(block.rank, block.left[0]);
    };
    for (auto next = blocks.begin();
         (next = std::ranges::find_if(blocks, can_step)) != blocks.end();)
      next->left = next->left.subspan(1);
    bool right = std::ranges::all_of(blocks, [](const Block& block) { return block.left.empty(); });
    for (int rank = 0; rank < plan_.ranks(); ++rank) {
      for (int k = 0; k < std::ssize(expected_[rank]); ++k)
        right &= cells_[{rank, kernels_[rank].output_cell + k, false}] == expected_[rank][k];
    }
    return right;
  }

 private:
  using Key = std::tuple<int, int, bool>;

  static Key key(const Place& place, int k) { return {place.rank, place.cell + k, place.packets}; }

  bool try_step(int rank, const KernelStep& step) {
    if (step.kind == KernelStep::Kind::Wait) return raised_.contains({rank, step.flag});
    if (step.kind == KernelStep::Kind::Post) raised_.emplace(step.rank, step.flag);
    for (int k = 0; k < step.cells; ++k) {
      if (step.kind == KernelStep::Kind::Await && !cells_.contains(key(step.sources[0], k)))
        return false;
      double sum = 0;
      for (const Place& source : step.sources) sum += cells_[key(source, k)];
      for (const Place& target : step.targets) cells_[key(target, k)] = sum;
    }
    return true;
  }

  Plan plan_;
  std::vector<KernelPlan> kernels_;
  int share_;
  std::vector<std::vector<double>> inputs_;
  std::vector<std::vector<double>> expected_;
  std::map<Key, double> cells_;
  std::set<std::pair<int, int>> raised_;
};

void expect_right_in_any_order(const Plan& plan) {
  for (const int most_blocks : {1, 3, 132}) {
    Simulation simulation(plan, most_blocks);
    for (int seed = 0; seed < 4; ++seed)
      ASSERT_TRUE(simulation.is_right(seed)) << plan.name() << " on " << most_blocks << " blocks";
  }
}

TEST(KernelPlans, EveryBuiltIn) {
  for (const Algorithm& algorithm : algorithms()) {
    for (const int size : {1, 2, 5})
      expect_right_in_any_order(build(algorithm.name, size, {.instances = 2}));
  }
}

TEST(KernelPlans, Published) {
  const std::filesystem::path folder = SENNIT_SOURCE_DIR "/../shared/data/plans";
  if (!exists(folder)) GTEST_SKIP() << "SKIPPED: no published plans";
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != ".json" && entry.path().extension() != ".xml") continue;
    const auto plan = Plan::load(entry.path());
    if (plan.ranks() > 8 || plan.collective() > Collective::AllToAll || plan.reduction() != "sum" ||
        !plan.verify().right())
      continue;
    expect_right_in_any_order(plan);
    ++count;
  }
  EXPECT_GT(count, 5);
}

TEST(KernelPlans, AMissingWaitShows) {
  Simulation simulation(build("allreduce_ring", 4), 132);
  for (int nth = 0; nth < 3; ++nth) ASSERT_TRUE(simulation.drop_wait(1));
  int wrong = 0;
  for (int seed = 0; seed < 20; ++seed) wrong += simulation.is_right(seed) ? 0 : 1;
  EXPECT_GT(wrong, 0);
}

}  // namespace
