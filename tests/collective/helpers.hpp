#pragma once

#include <gmock/gmock.h>

#include <random>
#include <sennit/collective.hpp>

using namespace sennit::collective;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using RankData = std::vector<std::vector<double>>;

/// Whole numbers, whose sums are exact in any order.
inline RankData random_inputs(int ranks, std::int64_t size, std::uint64_t seed = 1) {
  std::mt19937_64 dice(seed);
  RankData inputs(ranks, std::vector<double>(size));
  for (auto& input : inputs) {
    for (double& value : input) value = static_cast<double>(dice() % 1'000'003);
  }
  return inputs;
}

/// By the collective's definition. A send-receive hears from `senders`, or else the rank before.
inline RankData expected_outputs(Collective collective, const RankData& inputs, int root = 0,
                                 const std::vector<int>& senders = {}) {
  const std::size_t ranks = inputs.size();
  const std::size_t size = inputs[0].size();
  std::vector<double> sum(size);
  for (const auto& input : inputs) std::ranges::transform(sum, input, sum.begin(), std::plus());
  RankData outputs(ranks);
  for (std::size_t r = 0; r < ranks; ++r) {
    const auto append = [&](const std::vector<double>& from, bool only_own_share) {
      const std::size_t first = only_own_share ? r * size / ranks : 0;
      for (std::size_t k = 0; k < (only_own_share ? size / ranks : size); ++k)
        outputs[r].push_back(from[first + k]);
    };
    using enum Collective;
    if ((collective == Reduce || collective == Gather) && std::cmp_not_equal(r, root)) continue;
    if (collective == AllReduce || collective == ReduceScatter || collective == Reduce)
      append(sum, collective == ReduceScatter);
    if (collective == Broadcast || collective == Scatter)
      append(inputs[root], collective == Scatter);
    if (collective == SendRecv)
      append(inputs[senders.empty() ? (r + ranks - 1) % ranks : senders[r]], false);
    if (collective != AllGather && collective != AllToAll && collective != Gather) continue;
    for (const auto& input : inputs) append(input, collective == AllToAll);
  }
  return outputs;
}

/// A reduce or a gather promises nothing of the other ranks' outputs.
inline RankData where_defined(Collective collective, int root, RankData outputs) {
  for (int rank = 0; rank < std::ssize(outputs); ++rank) {
    if (rank != root && (collective == Collective::Reduce || collective == Collective::Gather))
      outputs[rank].clear();
  }
  return outputs;
}

inline void expect_runs_right(const Plan& plan, int root = 0) {
  for (const int count : {0, 1, 5, 1031}) {
    const RankData inputs = random_inputs(plan.ranks(), plan.input_size(count));
    const RankData expected = expected_outputs(plan.collective(), inputs, root);
    const auto is_right = [&](const RankData& outputs) {
      return where_defined(plan.collective(), root, outputs) == expected;
    };
    EXPECT_TRUE(is_right(plan.run(inputs))) << plan.name() << " on threads, with " << count;
    EXPECT_TRUE(is_right(plan.run(inputs, count))) << plan.name() << " seeded, with " << count;
  }
}

template <class Action>
std::string error_of(Action action) {
  try {
    static_cast<void>(action());
  } catch (const sennit::Error& error) {
    return error.what();
  }
  return "no error";
}

inline std::string error_in(const Program& program) {
  return error_of([&] { return program.compile(); });
}

/// "signal wait nop put"
inline std::string instructions_of(const Plan& plan, int rank = 0, int block = 0) {
  std::string text;
  for (const std::string& name : plan.instructions(rank, block))
    text += (text.empty() ? "" : " ") + name;
  return text;
}

inline Program by_hand(int ranks, int chunks = 4, Collective collective = Collective::Custom) {
  return {"by hand", collective, ranks, {.chunks = chunks, .sync_by_hand = true}};
}
