// When each iteration of a repeated kernel keeps to its own elements, several passes can be one
// kernel, whose values stay in registers from pass to pass.
#include <algorithm>

#include "passes/fusion/fusion_group.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// By then arithmetic takes longer than memory does.
constexpr std::int64_t most_passes_fused = 10;

bool fuses_with_itself(const Step& step, const Schedule& schedule) {
  const auto* launch = std::get_if<KernelStep>(&step);
  if (!launch || launch->role != Role::Loop || launch->may_fail() || launch->end ||
      !launch->results.empty() || !launch->order.empty() || launch->kernel.has(Kind::For) ||
      launch->kernel.has(Kind::Loop) || launch->kernel.has(Kind::Atomic))
    return false;
  const FusionGroup group(step, schedule.config);
  return group.has_loop() && group.dependence_of(group).kind == Dependence::Kind::SameIteration &&
         !group.why_not_worth_joining(group, schedule);
}

/// A divisor of `limit` if there is a large one, since the passes left over are another kernel.
std::int64_t passes_at_a_time(std::int64_t limit, const KernelStep& launch, const Config& config) {
  const auto most = std::min<std::int64_t>(
      {limit, most_passes_fused, config.max_kernel_instrs / 2 / launch.kernel.length(),
       config.max_local_bytes / std::max<std::int64_t>(local_bytes(launch.kernel), 1)});
  for (std::int64_t count = most; count > 1 && 2 * count >= most; --count) {
    if (limit % count == 0) return count;
  }
  return most;
}

Step fused_passes(const Step& step, std::int64_t count, Resolved& schedule) {
  if (count == 1) return step;
  const auto& once = std::get<KernelStep>(step);
  FusionGroup group(step, schedule.config);
  for (std::int64_t pass = 1; pass < count; ++pass) group.absorb({step, schedule.config});
  KernelStep fused = std::get<KernelStep>(std::move(group).into_step(once.apart));
  fused.loops = once.loops;
  fused.calls = once.calls;
  fused.sites = once.sites;
  fused.notes = once.notes;
  fused.notes.push_back(fmt::format("it makes {} passes of its repeat at a time", count));
  forward_stores(schedule, fused);
  return fused;
}

}  // namespace

void unroll_repeats(Resolved& schedule) {
  for_each_body(schedule.steps, [&](std::vector<Step>& steps) {
    for (auto at = steps.begin(); at != steps.end(); ++at) {
      auto* control = std::get_if<Control>(&*at);
      if (!control || control->condition || control->passes || control->limit < 2 ||
          control->body.size() != 1 || !fuses_with_itself(control->body[0], schedule))
        continue;
      const Step once = control->body[0];
      const std::int64_t limit = control->limit.value_or(0);
      const std::int64_t count =
          passes_at_a_time(limit, std::get<KernelStep>(once), schedule.config);
      if (count < 2) continue;
      control->body[0] = fused_passes(once, count, schedule);
      control->limit = limit / count;
      if (limit % count != 0)
        at = steps.insert(at + 1, fused_passes(once, limit % count, schedule));
    }
  });
}

}  // namespace sennit::passes
