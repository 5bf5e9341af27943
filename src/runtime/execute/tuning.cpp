#include "runtime/execute/tuning.hpp"

#include "backend/cuda/driver/device.hpp"
#include "passes/sites.hpp"
#include "passes/strategy/cost.hpp"
#include "records/store.hpp"
#include "runtime/execute/compiled_graph.hpp"
#include "support/process/limits.hpp"
#include "support/settings.hpp"
#include "tune/search.hpp"

namespace sennit::runtime {
namespace {

constexpr double hot_seconds = 0.1;
constexpr int hot_runs = 500;
/// A graph that is launched once, for a whole solve, must be tuned beforehand.
constexpr double hot_cycles = 3e8;
constexpr std::int64_t most_passes_expected = 200;

Effort effort_in_force() {
  return settings().tuning == Tuning::Full ? Effort::Full : Effort::Quick;
}

}  // namespace

std::optional<passes::Config> HotnessTracker::search_if_hot(const Recording& recording,
                                                            const passes::Schedule& schedule) {
  if (++runs_ == 2) spent_ = {};  // the first run included compiling
  // What callbacks and transfers write is not known before a run.
  const bool is_long =
      runs_ == (recording.has_effects() ? 2 : 1) &&
      passes::estimate_cycles(schedule.steps, {.of_while = most_passes_expected}) > hot_cycles;
  if (!is_long && runs_ < hot_runs && spent_.count() < hot_seconds) return {};
  wants_search_ = false;
  const TuneReport report = search(recording, schedule, {.effort = effort_in_force()}, false);
  if (!report.finished) return {};
  return with_knobs(schedule.config, passes::Knobs::parse(report.config), "tuned");
}

RecordLookup apply_stored_knobs(const Recording& recording, passes::Config& config) {
  if (settings().tuning == Tuning::Off || config.backend == BackendKind::Reference) return {};
  const backend::cuda::OnGpu on_it(config.gpu);
  // Other ranks that wait for this one would time out during a search.
  const bool is_awaited = settings().timeout_seconds > 0 && launched_job().size > 1;
  const bool searches = settings().tuning >= Tuning::Quick && !is_awaited;
  const bool may_have_record = records::may_have_any();
  if (!may_have_record && !searches) return {};
  const records::Key key = records::key_of(recording.program(), config);
  const records::Found found = may_have_record ? records::find(key) : records::Found();
  if (!found.record && !found.problem.empty()) config.origin = found.refusal();
  if (!found.record || !found.record->result) return {HotnessTracker(searches), key};
  const records::Result& result = *found.record->result;
  config = with_knobs(config, passes::Knobs::parse(result.config), "stored");
  return {HotnessTracker(searches && result.effort < effort_in_force()), key};
}

TuneReport search(const Recording& recording, const passes::Schedule& schedule,
                  const TuneOptions& options, bool in_step) {
  const backend::cuda::OnGpu on_it(schedule.config.gpu);
  return tune::search(
      {recording.program(), schedule, recording.storages(), must_run_unfused(recording)}, options,
      in_step);
}

passes::Config with_knobs(passes::Config config, passes::Knobs knobs, std::string_view how) {
  config.origin = knobs.values.empty() ? "" : fmt::format("{} config: {}", how, knobs.text());
  config.knobs = std::move(knobs);
  return config;
}

void tell_transfers(const graph::Program& program, const passes::Knobs& knobs) {
  if (program.transfers.empty()) return;
  passes::Sites sites;
  graph::for_each_loop(program.nodes, [&](const graph::Loop& loop) {
    if (!loop.transfer) return;
    const int site = sites.of(loop);
    program.transfers[loop.foreign.callback]->prefer(
        {static_cast<graph::Way::Algorithm>(knobs.get(site, passes::Knob::Algorithm).value_or(0)),
         static_cast<int>(knobs.get(site, passes::Knob::Instances).value_or(0))},
        false);
  });
}

}  // namespace sennit::runtime
