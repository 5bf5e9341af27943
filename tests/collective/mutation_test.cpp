// No damaged plan that the verifier passes may hang or give a wrong result.
#include <cstdlib>
#include <filesystem>

#include "collective/formats/read.hpp"
#include "collective/verify/verify.hpp"
#include "helpers.hpp"
#include "simulator/simulator.hpp"

namespace {

class Mutator {
 public:
  Mutator(Ir plan, std::uint64_t seed) : plan_(std::move(plan)), dice_(seed) {}

  Ir mutant() {
    for (int changes = 1 + roll(2), tries = 0; changes > 0 && tries < 1000; ++tries)
      changes -= try_change() ? 1 : 0;
    return plan_;
  }

 private:
  int roll(std::size_t sides) { return static_cast<int>(dice_() % sides); }

  bool try_change() {
    rank_ = roll(plan_.size());
    std::vector<Block>& blocks = plan_.ranks[rank_].blocks;
    Block& block = blocks[roll(blocks.size())];
    if (block.empty()) return false;
    const auto op = block.begin() + roll(block.size());
    switch (roll(6)) {
      case 0: return drop_wait(*op, false);
      case 1: return drop_wait(*op, true);
      case 2: return shift_offset(*op);
      case 3: return swap_peer(*op);
      case 4: {
        const auto is_work = [](const Op& other) { return other.kind != OpKind::Nop; };
        const auto next = std::find_if(op + 1, block.end(), is_work);
        if (!is_work(*op) || next == block.end() || next->pipeline != op->pipeline) return false;
        std::swap(*op, *next);
        return true;
      }
      default: {  // to the end of another block
        Block& other = blocks[roll(blocks.size())];
        if (&other == &block || op->pipeline >= 0 || op->kind == OpKind::Nop) return false;
        other.push_back(*op);
        block.erase(op);
        return true;
      }
    }
  }

  /// With a signal too, the counts still balance, and only the search for races can tell.
  bool drop_wait(Op& wait, bool and_signal) {
    if ((wait.kind != OpKind::Wait && wait.kind != OpKind::Acquire) || wait.ids.empty())
      return false;
    const auto at = wait.ids.begin() + roll(wait.ids.size());
    const int id = *at;
    wait.ids.erase(at);
    const bool local = wait.kind == OpKind::Acquire;
    std::vector<Op*> signals;
    for_each_op(plan_, [&](int rank, Op& op) {
      const bool tells = local ? op.kind == OpKind::Release && rank == rank_
                               : op.kind == OpKind::Signal && rank != rank_;
      if (tells && std::ranges::count(op.ids, id) > 0) signals.push_back(&op);
    });
    if (and_signal && !signals.empty()) std::erase(signals[roll(signals.size())]->ids, id);
    return true;
  }

  std::pair<Ref*, int> any_ref(Op& op) {
    std::vector<std::pair<Ref*, int>> refs;
    for_each_ref(op, [&](Ref& ref, int size, bool) { refs.emplace_back(&ref, size); });
    return refs.empty() ? std::pair<Ref*, int>() : refs[roll(refs.size())];
  }

  bool shift_offset(Op& op) {
    const auto [ref, size] = any_ref(op);
    if (ref == nullptr) return false;
    const int index = ref->index + (roll(2) == 0 ? -1 : 1);
    if (index < 0 || index + size > plan_.chunks_of(ref->buffer)) return false;
    ref->index = index;
    return true;
  }

  bool swap_peer(Op& op) {
    if ((op.kind == OpKind::Signal || op.kind == OpKind::Wait) && !op.ids.empty()) {
      const int channel = roll(plan_.channels.size());
      const ChannelEnds& ends = plan_.channels[channel];
      if (ends.first != rank_ && ends.second != rank_) return false;
      return std::exchange(op.ids[roll(op.ids.size())], channel) != channel;
    }
    Ref* ref = any_ref(op).first;
    const int peer = roll(plan_.size());
    if (ref == nullptr || ref->via != Via::Memory || ref->rank == rank_ || peer == rank_)
      return false;
    return std::exchange(ref->rank, peer) != peer;
  }

  Ir plan_;
  std::mt19937_64 dice_;
  int rank_ = 0;
};

/// It asks the verifier nothing, but for the root and senders that the plan was meant to have.
bool behaves(const Ir& plan, const Report& meant, int schedules) {
  const std::vector<Geometry> geometries = geometries_of(plan);
  for (int seed = 0; seed < schedules; ++seed) {
    const Geometry& geometry = geometries[seed % geometries.size()];
    const RankData inputs =
        random_inputs(plan.size(), std::int64_t{plan.input_chunks} * geometry.cells, seed);
    Simulator simulator(plan, geometry, inputs);
    if (!simulator.run_in_random_order(seed)) return false;
    if (where_defined(plan.collective, meant.root, simulator.outputs()) !=
        expected_outputs(plan.collective, inputs, meant.root, meant.senders))
      return false;
  }
  return true;
}

struct Tally {
  int passed = 0;
  int rejected = 0;
  int seen_to_fail = 0;

  void mutate(const Ir& plan, int mutants) {
    const Report original = verify(plan);
    if (!original.right() || plan.collective == Collective::Custom) return;
    for (int seed = 0; seed < mutants; ++seed) {
      const Ir mutant = Mutator(plan, seed).mutant();
      const Report report = verify(mutant);
      if (report.right()) {
        ++passed;
        EXPECT_TRUE(behaves(mutant, report, 24)) << plan.name << ", mutant " << seed;
      } else {
        ++rejected;
        seen_to_fail += behaves(mutant, original, 8) ? 0 : 1;
      }
    }
  }

  /// The test has teeth only if many pass, and the schedules do show up those that do not.
  void expect_both_outcomes() const {
    std::printf("%d mutants passed; %d were rejected, and %d of those were seen to fail\n", passed,
                rejected, seen_to_fail);
    EXPECT_GT(passed, rejected / 20);
    EXPECT_GT(seen_to_fail, rejected / 2);
  }
};

int scaled(int usual) {
  const char* seeds = std::getenv("SEEDS");
  return seeds != nullptr ? std::stoi(seeds) : usual;
}

TEST(Mutants, OfTheBuiltInPlans) {
  Tally tally;
  for (const Algorithm& algorithm : algorithms()) {
    for (const int ranks : {2, 3, 5})
      tally.mutate(read_plan(build(algorithm.name, ranks).to_json()), scaled(100));
  }
  tally.expect_both_outcomes();
}

TEST(Mutants, OfPublishedPlans) {
  const auto folder = std::filesystem::path(SENNIT_SOURCE_DIR) / "../shared/data/plans";
  if (!exists(folder)) {
    ASSERT_EQ(std::getenv("CI"), nullptr) << folder << " is missing";
    std::puts("SKIPPED: mutants of published plans, since ../shared/data/plans is missing");
    GTEST_SKIP();
  }
  Tally tally;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (file.path().extension() == ".json" || file.path().extension() == ".xml")
      tally.mutate(read_plan_file(file.path()), scaled(25));
  }
  tally.expect_both_outcomes();
}

}  // namespace
