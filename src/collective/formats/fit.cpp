#include <map>

#include "collective/compile/passes.hpp"
#include "collective/executor_limits.hpp"
#include "collective/formats/write.hpp"
#include "collective/limits.hpp"
#include "collective/verify/verify.hpp"
#include "support/error.hpp"

namespace sennit::collective {
namespace {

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
