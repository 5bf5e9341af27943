// sennit/graph.hpp: capturing, launching and inspecting.
#include "backend/cuda/driver/stream.hpp"
#include "report/explain.hpp"
#include "report/outline.hpp"
#include "report/profile.hpp"
#include "runtime/api/callback.hpp"
#include "runtime/api/names.hpp"
#include "runtime/execute/async_launches.hpp"
#include "runtime/execute/captured_graph.hpp"

namespace sennit {
namespace {

namespace async_launches = runtime::async_launches;

/// Longer than any program runs, and short enough to add to a clock.
constexpr double forever_seconds = 1e9;

detail::CapturedGraph& filled(const std::shared_ptr<detail::CapturedGraph>& graph) {
  if (!graph) fail("the Graph is empty (default-constructed or moved from); assign it a capture");
  return *graph;
}

/// For calls that act now, and so cannot be part of a graph.
void check_not_recording(const char* call) {
  Recorder::check_may_record({.call = call});
  if (const BodyScope* scope = BodyScope::innermost()) {
    fail({.call = call},
         "it cannot be used while the body of {} is being recorded; there, only launch() is",
         scope->source().name());
  }
}

void run_pending_slowly(detail::CapturedGraph& graph) try {
  graph.check_is_current();
  CallQueue& queue = Recorder::of_this_thread().queue();
  if (CallQueue::any_pending()) {
    queue.flush();
    for (const Touch& touch : graph.touches()) CallQueue::flush_conflicting(touch);
  }
  queue.throw_failure();
} catch (const std::exception& error) {
  graph.refuse_launch(error.what());
  throw;
}

inline void run_pending_before(detail::CapturedGraph& graph) {
  if (CallQueue::any_pending() || CallQueue::any_failed() || graph.may_be_outdated())
    run_pending_slowly(graph);
}

[[gnu::always_inline]] inline void finish_work_before(detail::CapturedGraph& graph) {
  run_pending_before(graph);
  runtime::finish_conflicting(graph.touches());
}

}  // namespace

namespace detail {

/// Shared by the copies of one PendingLaunch.
struct Flight {
  explicit Flight(std::shared_ptr<async_launches::Record> started) : record(std::move(started)) {}
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;
  ~Flight() {
    if (!seen) async_launches::abandon(*record);
  }

  std::shared_ptr<async_launches::Record> record;
  std::atomic<bool> seen{false};
};

std::shared_ptr<CapturedGraph> capture_graph(FunctionRef<void()> body,
                                             const CaptureOptions& options, Location where) {
  const Source source{"capture", {}, where};
  Recorder::check_may_record(source);
  return std::make_shared<CapturedGraph>(BodyScope::record(source, body, {.watches_wrapped = true}),
                                         options);
}

}  // namespace detail

bool PendingLaunch::done() const { return !flight_ || async_launches::has_ended(*flight_->record); }

void PendingLaunch::wait() const {
  while (!wait_seconds(forever_seconds)) {
  }
}

bool PendingLaunch::wait_seconds(double seconds) const {
  if (detail::in_callback()) Recorder::check_may_record({.call = "PendingLaunch::wait"});
  if (!flight_) return true;
  using Clock = std::chrono::steady_clock;
  const std::chrono::duration<double> timeout(seconds > 0 ? std::min(seconds, forever_seconds) : 0);
  const auto failure = async_launches::wait(
      *flight_->record, Clock::now() + std::chrono::ceil<Clock::duration>(timeout));
  if (!failure) return false;
  flight_->seen = true;
  failure->throw_if_any();
  return true;
}

void Graph::launch() const {
  detail::CapturedGraph& graph = filled(inside_);
  if (trace::Tracer::active_source() || detail::in_callback())
    Recorder::check_may_record({.call = "launch"});
  if (BodyScope::innermost()) {
    graph.embed();
  } else {
    finish_work_before(graph);
    graph.run().throw_if_any();
  }
}

PendingLaunch Graph::launch_async() const {
  check_not_recording("launch_async");
  run_pending_before(filled(inside_));
  runtime::note_async_launch();
  std::function<runtime::Failure()> work = [graph = inside_,
                                            stream = backend::cuda::lent_stream()] {
    backend::cuda::lend_stream(stream);
    runtime::Failure failure = graph->run();
    backend::cuda::lend_stream({});
    return failure;
  };
  if (inside_->needs_main_thread()) {
    runtime::finish_conflicting(inside_->touches());
    work = [failure = inside_->run()] { return failure; };
  }
  return {detail::Adopt{}, std::make_shared<detail::Flight>(
                               async_launches::start(inside_->touches(), std::move(work)))};
}

void Graph::prepare() const {
  if (detail::in_callback()) Recorder::check_may_record({.call = "prepare"});
  filled(inside_).prepare();
}

void Graph::update(const std::vector<Replacement>& views, detail::Location where) const {
  const Source source{"update", {}, where};
  Recorder::check_may_record(source);
  async_launches::wait_for_conflicting(filled(inside_).identity());
  std::vector<detail::Retarget> pairs;
  pairs.reserve(views.size());
  for (const Replacement& each : views) pairs.push_back(detail::Inside::of(each));
  inside_->update(source, pairs);
}

TuneReport Graph::tune(const TuneOptions& options) const {
  check_not_recording("tune");
  if (!(options.budget_seconds.value_or(0) >= 0))
    fail({.call = "tune"}, "the budget cannot be {} s", options.budget_seconds.value_or(0));
  detail::CapturedGraph& graph = filled(inside_);
  finish_work_before(graph);
  return graph.tune(options);
}

void Graph::configure(std::string_view config) const {
  const Source source{.call = "configure"};
  Recorder::check_may_record(source);
  passes::Knobs knobs;
  try {
    knobs = passes::Knobs::parse(config);
  } catch (const Error& error) {
    fail(source, "{}", error.what());
  }
  async_launches::wait_for_conflicting(filled(inside_).identity());
  inside_->pin(std::move(knobs));
}

std::string Graph::config() const { return filled(inside_).schedule()->config.knobs.text(); }

GraphStats Graph::stats() const { return report::stats_of(*filled(inside_).schedule()); }

std::string Graph::explain() const {
  std::string text = report::explain(*filled(inside_).schedule());
  for (const auto& callback : inside_->recording().program().callbacks) {
    if (text.find(callback->remark()) == std::string::npos) (text += callback->remark()) += '\n';
  }
  return text;
}

std::vector<GraphNode> Graph::nodes() const {
  return report::Outline(*filled(inside_).schedule()).nodes;
}

std::vector<GraphEdge> Graph::edges() const {
  return report::Outline(*filled(inside_).schedule()).edges;
}

std::string Graph::dot() const { return report::draw(*filled(inside_).schedule()); }

GraphProfile Graph::profile() const {
  check_not_recording("profile");
  detail::CapturedGraph& graph = filled(inside_);
  finish_work_before(graph);
  graph.prepare();
  backend::Meters meters;
  const auto start = std::chrono::steady_clock::now();
  finish_work_before(graph);
  graph.run(&meters).throw_if_any();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return report::make_profile(*graph.schedule(), meters, elapsed.count());
}

}  // namespace sennit
