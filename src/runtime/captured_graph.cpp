#include "runtime/captured_graph.hpp"

#include <algorithm>

#include "runtime/recorder.hpp"
#include "runtime/retarget.hpp"

namespace sennit::detail {

using runtime::Recording;

CapturedGraph::CapturedGraph(Recording body, const CaptureOptions& options)
    : identity_(new Storage(Storage::Kind::Value, {}, 1)) {
  body.hold_survivors();
  body.describe_buffers();
  take(std::move(body), runtime::config_for(options), false);
}

void CapturedGraph::take(Recording recording, const passes::Config& config, bool same_config) {
  std::vector<std::int64_t> scratch;
  const Hash signature = graph::signature_of(recording.program(), scratch);
  std::vector<runtime::Touch> touches = runtime::touches_of(recording);
  touches.push_back(identity());
  auto taken = std::make_unique<Recording>(
      std::move(recording));  // swapped, so the old one goes after the lock
  const std::lock_guard lock(mutex_);
  if (!same_config || signature != signature_)
    plan_ = std::make_unique<runtime::Plan>(*taken, config);
  plan_->unbind();
  agreements_ = runtime::Agreements(taken->program(), plan_->schedule());
  recording_.swap(taken);
  touches_ = std::move(touches);
  signature_ = signature;
}

bool CapturedGraph::needs_main_thread() const {
  return std::ranges::any_of(recording_->program().transfers, [](const auto& transfer) {
    return transfer->party().needs_main_thread();
  });
}

void CapturedGraph::check_for_resizes() const {
  for (const runtime::Touch& touch : touches_) {
    if (touch.storage->last_resize() > resizes_before_) {
      fail({.call = "launch"},
           "the graph was recorded on {}, which has been resized since; capture it again",
           touch.storage->source().name());
    }
  }
}

void CapturedGraph::embed() {
  check_is_current();
  embedded_ = true;
  runtime::Recorder::of_this_thread().submit_whole(*recording_);
}

void CapturedGraph::prepare() {
  const std::lock_guard lock(mutex_);
  plan_->bind(*recording_);
  timeline::flush();
}

runtime::Failure CapturedGraph::run(backend::Meters* meters) {
  const std::lock_guard lock(mutex_);
  // A new launch is a new try. The last one's failure has been thrown to whoever asked.
  for (std::size_t k = 0; last_failure_ && k < recording_->slots().size(); ++k) {
    Storage& storage = recording_->slots()[k].storage();
    if (storage.failure() == last_failure_) storage.set_failure(nullptr);
  }
  runtime::Failure failure = meters ? runtime::Plan(*plan_, *meters).run(*recording_, &agreements_)
                                    : plan_->run(*recording_, &agreements_);
  last_failure_ = failure.original ? failure.message : nullptr;
  return failure;
}

void CapturedGraph::update(const Source& source, std::span<const Retarget> views) {
  // Another graph that holds a copy of this one may now run at the same time.
  take(runtime::retarget(source, *recording_, views, embedded_), schedule().config, true);
  embedded_ = false;
}

void CapturedGraph::retile(const Tiling& tiling) {
  passes::Config config = schedule().config;
  config.tiling = tiling;
  take(runtime::retarget({}, *recording_, {}, false), config, false);
}

}  // namespace sennit::detail
