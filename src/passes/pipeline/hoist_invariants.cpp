#include <algorithm>
#include <map>

#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

/// Moves to `before` the Scalar arithmetic that gives the same on every pass of `body`.
void hoist_from(std::vector<Step>& body, std::vector<Step>& before) {
  std::map<int, int> writers;  // by buffer
  for (const Step& step : body) {
    for (const Footprint& footprint : footprints_of(step))
      writers[footprint.buffer] += footprint.write ? 1 : 0;
  }
  std::vector<Step> kept;
  std::map<int, bool> seen;
  for (Step& step : body) {
    const auto* launch = step_as<Launch>(step);
    const std::vector<Footprint> footprints = footprints_of(step);
    const bool invariant = launch && launch->role == Role::Scalar &&
                           std::ranges::all_of(footprints, [&](const Footprint& footprint) {
                             return footprint.write
                                        ? writers[footprint.buffer] == 1 && !seen[footprint.buffer]
                                        : writers[footprint.buffer] == 0;
                           });
    for (const Footprint& footprint : footprints) {
      if (invariant) writers[footprint.buffer] = 0;
      seen[footprint.buffer] = true;
    }
    (invariant ? before : kept).push_back(std::move(step));
  }
  body = std::move(kept);
}

void hoist_within(std::vector<Step>& steps) {
  std::vector<Step> done;
  done.reserve(steps.size());
  for (Step& step : steps) {
    auto* control = std::get_if<Control>(&step);
    if (control && control->runs_for_certain()) hoist_from(control->body, done);
    done.push_back(std::move(step));
  }
  steps = std::move(done);
}

}  // namespace

void hoist_invariants(Costed& schedule) { for_each_body(schedule.steps, hoist_within); }

}  // namespace sennit::passes
