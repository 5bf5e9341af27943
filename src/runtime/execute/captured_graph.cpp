#include "runtime/execute/captured_graph.hpp"

#include <algorithm>
#include <unordered_set>

#include "runtime/api/names.hpp"
#include "runtime/record/retarget.hpp"
#include "runtime/record/wrapped_watch.hpp"

namespace sennit::detail {

namespace {

Mutex all_graphs_mutex;

std::unordered_set<CapturedGraph*>& all_graphs() {
  static auto* const all = new std::unordered_set<CapturedGraph*>;
  return *all;
}

}  // namespace

CapturedGraph::Listed::Listed(CapturedGraph* listed) : graph(listed) {
  const std::lock_guard lock(all_graphs_mutex);
  all_graphs().insert(graph);
}

CapturedGraph::Listed::~Listed() {
  const std::lock_guard lock(all_graphs_mutex);
  all_graphs().erase(graph);
}

const InChild CapturedGraph::in_child(abandon_those_in_use);

void CapturedGraph::abandon_those_in_use() {
  for (CapturedGraph* graph : all_graphs()) {
    const bool was_in_use = graph->mutex_.poison_if_held(
        "another thread was using this graph when the process was forked; capture it again");
    if (!was_in_use || !graph->is_running_) continue;
    for (const runtime::Slot& slot : graph->recording_->slots())
      slot.storage().abandon_in_child(slot.written);
    ++work_epoch;
  }
}

CapturedGraph::~CapturedGraph() {
  if (!mutex_.is_poisoned()) return;
  // These may be half changed, so they are leaked.
  std::construct_at(&compiled_);
  std::construct_at(&recording_);
  std::construct_at(&agreements_);
  std::construct_at(&last_failure_);
}

CapturedGraph::CapturedGraph(Recording body, const CaptureOptions& options, bool stands_for_calls)
    : identity_(new Storage(Storage::Kind::Value, {}, 1)) {
  body.hold_survivors();
  body.describe_buffers();
  passes::Config config =
      runtime::config_for(options, runtime::target_of(body, {backend_in_force()}));
  config.stands_for_calls = stands_for_calls;
  hotness_ = runtime::apply_stored_knobs(body, config).hotness;
  take(std::move(body), config);
}

CapturedGraph::CapturedGraph(const CapturedGraph& like, Recording moved)
    : identity_(new Storage(Storage::Kind::Value, {}, 1)) {
  take(std::move(moved), like.schedule()->config);
}

void CapturedGraph::take(Recording recording, passes::Config config) {
  const runtime::Target before = runtime::target_of(config);
  const runtime::Target target = runtime::target_of(recording, before);
  if (target != before) {
    const bool stands_for_calls = config.stands_for_calls;
    config = runtime::config_for(
        {.fuse = config.fuse, .pipeline = config.pipeline, .overlap = config.overlap}, target);
    config.stands_for_calls = stands_for_calls;
  }
  std::vector<std::int64_t> scratch;
  const Hash signature = graph::signature_of(recording.program(), scratch);
  std::vector<Touch> touches = runtime::touches_of(recording);
  touches.push_back(identity());
  // Swapped below, so that the old recording is destroyed after the lock is released.
  auto taken = std::make_unique<Recording>(std::move(recording));
  const std::lock_guard lock(mutex_);
  auto compiled = !compiled_ || signature != signature_ || target != before
                      ? std::make_unique<runtime::CompiledGraph>(*taken, config)
                      : nullptr;
  {
    const NoFork no_fork;
    recording_.swap(taken);
    touches_ = std::move(touches);
  }
  has_producers_ = std::ranges::any_of(touches_, &Storage::has_producer, &Touch::storage);
  exposed_and_written_ = runtime::WrappedWatch::exposed_and_written(*recording_);
  signature_ = signature;
  adopt(std::move(compiled));
}

/// With null, the graph keeps its compiled code and only binds it anew.
void CapturedGraph::adopt(std::unique_ptr<runtime::CompiledGraph> compiled) {
  if (compiled) {
    const std::lock_guard lock(compiled_mutex_);
    compiled_.swap(compiled);
  }
  compiled_->unbind();
  runtime::tell_transfers(recording_->program(), compiled_->schedule().config.knobs);
  if (!compiled_->schedule().config.stands_for_calls)
    agreements_ = runtime::Agreements(recording_->program(), compiled_->schedule());
}

void CapturedGraph::reconfigure(const passes::Config& config) {
  hotness_ = {};
  adopt(std::make_unique<runtime::CompiledGraph>(*recording_, config));
}

std::shared_ptr<const passes::Schedule> CapturedGraph::schedule() const {
  const std::lock_guard lock(compiled_mutex_);
  return compiled_->shared_schedule();
}

bool CapturedGraph::needs_main_thread() const {
  return std::ranges::any_of(recording_->program().transfers, [](const auto& transfer) {
    return transfer->rank_group().needs_main_thread();
  });
}

void CapturedGraph::check_is_current() const {
  if (!may_be_outdated()) return;
  const std::uint64_t resizes = Storage::resizes();
  for (const Touch& touch : touches_) {
    touch.storage->take_from_producer();
    if (touch.storage->last_resize() > resizes_before_) {
      fail({.call = "launch"},
           "the graph was recorded on {}, which has been resized since; capture it again",
           touch.storage->source().name());
    }
  }
  resizes_before_ = resizes;  // so that later launches need not look again
}

void CapturedGraph::refuse_launch(std::string_view cause) {
  const std::lock_guard lock(mutex_);
  agreements_.refuse(cause);
}

void CapturedGraph::embed() {
  check_is_current();
  embedded_ = true;
  Recorder::of_this_thread().submit_whole(*recording_);
}

void CapturedGraph::prepare(backend::cuda::Inspection* inspection) {
  const std::lock_guard lock(mutex_);
  compiled_->bind(*recording_, inspection);
  timeline::flush();
}

/// A new launch is a new try. The last one's failure has been thrown to whoever asked.
[[gnu::cold]] void CapturedGraph::forget_last_failure() {
  for (const runtime::Slot& slot : recording_->slots()) {
    if (slot.storage().failure() == last_failure_) slot.storage().set_failure(nullptr);
  }
  last_failure_ = nullptr;
}

[[gnu::cold]] runtime::Failure CapturedGraph::run_timed(backend::Meters& meters) {
  return runtime::CompiledGraph(*compiled_, meters).run(*recording_, &agreements_);
}

runtime::Failure CapturedGraph::run(backend::Meters* meters) {
  const std::lock_guard lock(mutex_);
  is_running_.store(true, std::memory_order_relaxed);
  const runtime::WrappedWatch::Writing writing(exposed_and_written_);
  if (last_failure_) forget_last_failure();
  runtime::Failure failure = meters                   ? run_timed(*meters)
                             : hotness_.is_followed() ? run_and_tune_if_hot()
                                                      : compiled_->run(*recording_, &agreements_);
  if (failure.original || failure.is_failed_check) last_failure_ = failure.message;
  is_running_.store(false, std::memory_order_release);
  return failure;
}

void CapturedGraph::update(const Source& source, std::span<const Retarget> views) {
  // Another graph that holds a copy of this one may now run at the same time.
  take(runtime::retarget(source, *recording_, views, embedded_), schedule()->config);
  embedded_ = false;
}

bool CapturedGraph::shift(std::span<const Handle* const> wrapped,
                          std::span<const std::ptrdiff_t> shifts) {
  const std::lock_guard lock(mutex_);
  if (compiled_->schedule().config.has_own_memory || !recording_->program().transfers.empty())
    return false;
  thread_local std::vector<ir::Interval> places;
  places.clear();
  for (int k = 0; k < std::ssize(recording_->slots()); ++k) {
    const Storage& storage = recording_->slots()[k].storage();
    const graph::Buffer& buffer = recording_->program().buffers[k];
    const auto own = std::ranges::find(wrapped, &storage, &Handle::storage);
    const std::int64_t address = std::bit_cast<std::int64_t>(storage.address()) +
                                 (own == wrapped.end() ? 0 : shifts[own - wrapped.begin()]);
    if (buffer.home != k || (buffer.wrapped && buffer.aligned && address % cache_line_bytes != 0))
      return false;
    if (storage.exposed()) places.push_back({address, address + storage.bytes()});
  }
  std::ranges::sort(places, {}, &ir::Interval::lo);
  const auto overlap = [](const ir::Interval& a, const ir::Interval& b) { return a.hi > b.lo; };
  if (std::ranges::adjacent_find(places, overlap) != places.end()) return false;
  for (std::size_t k = 0; k < wrapped.size(); ++k) wrapped[k]->storage()->shift(shifts[k]);
  compiled_->unbind();
  return true;
}

runtime::Failure CapturedGraph::run_and_tune_if_hot() {
  if (const auto config = hotness_.search_if_hot(*recording_, compiled_->schedule()))
    reconfigure(*config);
  return hotness_.follow([&] { return compiled_->run(*recording_, &agreements_); });
}

void CapturedGraph::pin(passes::Knobs knobs) {
  const std::lock_guard lock(mutex_);
  reconfigure(runtime::with_knobs(compiled_->schedule().config, std::move(knobs), "pinned"));
}

TuneReport CapturedGraph::tune(const TuneOptions& options) {
  const std::lock_guard lock(mutex_);
  TuneReport report = runtime::search(*recording_, compiled_->schedule(), options, true);
  if (report.finished)
    reconfigure(runtime::with_knobs(compiled_->schedule().config,
                                    passes::Knobs::parse(report.config), "tuned"));
  return report;
}

}  // namespace sennit::detail
