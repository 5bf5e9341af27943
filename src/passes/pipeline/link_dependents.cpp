#include <algorithm>
#include <utility>

#include "passes/dependences.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

bool ends_with_call(const Step& step, int call) {
  if (const auto* group = std::get_if<Dependents>(&step))
    return ends_with_call(group->body.back(), call);
  const auto* launch = step_as<Launch>(step);
  return launch && std::ranges::count(launch->calls, call) > 0;
}

/// Moves each step between `primary` and the last one out of their way. False, with nothing moved,
/// if one must stay between them; otherwise `primary` is its new place.
bool bring_together(std::vector<Step>& steps, std::size_t& primary) {
  std::vector<Footprint> from_primary = footprints_of(steps[primary]);
  const std::vector<Footprint> dependent = footprints_of(steps.back());
  std::vector<std::size_t> order;
  std::vector<std::size_t> after{primary, steps.size() - 1};
  for (std::size_t k = primary + 1; k + 1 < steps.size(); ++k) {
    const std::vector<Footprint> between = footprints_of(steps[k]);
    if (!conflict(from_primary, between)) {
      order.push_back(k);
      continue;
    }
    if (conflict(between, dependent)) return false;
    from_primary.insert(from_primary.end(), between.begin(), between.end());
    after.push_back(k);
  }
  const std::size_t first = std::exchange(primary, primary + order.size());
  order.insert(order.end(), after.begin(), after.end());
  std::vector<Step> moved;
  moved.reserve(order.size());
  for (const std::size_t k : order) moved.push_back(std::move(steps[k]));
  std::ranges::move(moved, steps.begin() + static_cast<std::ptrdiff_t>(first));
  return true;
}

void link_last(std::vector<Step>& steps) {
  auto& dependent = std::get<CallbackStep>(steps.back());
  std::size_t at = dependent.primary < 0 ? 0 : steps.size() - 1;
  while (at > 0 && !ends_with_call(steps[at - 1], dependent.primary)) --at;
  if (at == 0) {
    dependent.why_full_edge = "not a programmatic dependent: no kernel comes just before it";
    return;
  }
  if (!bring_together(steps, --at)) {
    dependent.why_full_edge = "not a programmatic dependent: another step must run between them";
    return;
  }
  if (!body_of(steps[at])) {
    Dependents group;
    group.body.push_back(std::move(steps[at]));
    steps[at] = std::move(group);
  }
  body_of(steps[at])->push_back(std::move(steps[at + 1]));
  steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(at + 1));
}

void link_within(std::vector<Step>& steps) {
  std::vector<Step> done;
  done.reserve(steps.size());
  for (Step& step : steps) {
    const auto* launch = std::get_if<CallbackStep>(&done.emplace_back(std::move(step)));
    if (launch && launch->foreign.programmatic) link_last(done);
  }
  steps = std::move(done);
}

}  // namespace

void link_dependents(Costed& schedule) { for_each_body(schedule.steps, link_within); }

}  // namespace sennit::passes
