#include "collective/formats/fit.hpp"

#include <algorithm>
#include <map>

#include "collective/compile/passes.hpp"
#include "collective/executor_limits.hpp"
#include "collective/limits.hpp"
#include "collective/names.hpp"
#include "collective/nops.hpp"
#include "collective/verify/verify.hpp"
#include "support/error.hpp"

namespace sennit::collective {
namespace {

/// What the executor would run wrongly, or not at all, however it were recast. Or null.
const char* obstacle_in(const Ir& plan, const Op& op, int rank) {
  if (op.kind != OpKind::Data) return nullptr;
  const std::string_view name = name_of(op, rank);
  if (name == "glre") return "the executor loads from a switch only to store to one";
  if (op.pipeline >= 0 && (writes_packets(op) || awaits_packets(op)))
    return "the executor would move all its packets in every round of the pipeline";
  for (const Move& move : op.moves) {
    if (name == "get" && move.sources[0].index != move.targets[0].index)
      return "the executor exchanges a get's two indices, so they must be equal; have the peer put";
    if (op.pipeline >= 0 && move.size < plan.pipelines[op.pipeline].chunks * op.slice.members)
      return "the executor overruns an operand that ends before its pipeline's last round";
  }
  return nullptr;
}

std::string first_obstacle(const Ir& plan) {
  if (plan.reduction != Reduction::Sum) return "the executor always sums, whatever reduce_op says";
  for (int rank = 0; rank < plan.size(); ++rank) {
    for (int block = 0; block < std::ssize(plan.ranks[rank].blocks); ++block) {
      for (const Op& op : plan.ranks[rank].blocks[block]) {
        if (const char* why = obstacle_in(plan, op, rank))
          return fmt::format("{}: {}", place_of(plan, rank, block, op), why);
      }
    }
  }
  return {};
}

void renumber_barriers(Ir& plan) {
  std::vector<std::map<int, int>> numbers(plan.size());
  for_each_op(plan, [&](int rank, Op& op) {
    if (op.kind == OpKind::Barrier)
      op.ids[0] = numbers[rank].try_emplace(op.ids[0], numbers[rank].size()).first->second;
  });
}

}  // namespace

Ir fit_to_executor(Ir plan) {
  const auto refuse = [&](const std::string& why) {
    fail("\"{}\" cannot be written for MSCCL++: {}", plan.name, why);
  };
  if (const std::string why = first_obstacle(plan); !why.empty()) refuse(why);
  plan.double_scratch = plan.double_scratch && can_double_scratch(plan);
  merge_blocks(plan, executor::semaphores);
  if (plan.from_xml) fuse(plan, Sums::KeepOrder);
  plan.from_xml = false;
  plan.findings.clear();
  renumber_barriers(plan);
  split_ops(plan);
  place_nops(plan);
  split_blocks(plan);
  if (plan.scratch_chunks > most::chunks) refuse("it would need too many chunks of scratch");
  for_each_op(plan, [](int, Op& op) { op.origin.step = op.origin.inner = -1; });
  if (const std::vector<std::string> excesses = excesses_of(plan); !excesses.empty())
    refuse("even with its blocks split, " + excesses[0]);
  if (const Report report = verify(plan); !report.right())
    refuse("cut to fit, it would be wrong: " + report.errors[0].message);
  return plan;
}

}  // namespace sennit::collective
