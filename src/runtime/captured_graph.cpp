#include <mutex>

#include "passes/report.hpp"
#include "runtime/body_scope.hpp"
#include "runtime/recorder.hpp"
#include "sennit/graph.hpp"

namespace sennit {
namespace detail {

using runtime::Recorder;
using runtime::Recording;
using runtime::Window;

class CapturedGraph {
 public:
  CapturedGraph(Recording recording, const CaptureOptions& options)
      : recording_(std::move(recording)),
        touches_(runtime::touches_of(recording_)),
        plan_(recording_, runtime::config_for(options)) {}

  [[nodiscard]] const passes::Schedule& schedule() const { return plan_.schedule(); }

  void launch() {
    Recorder& recorder = Recorder::of_this_thread();
    if (trace::Tracer::active_source()) Recorder::forbid_in_loop({.call = "launch"});
    if (runtime::BodyScope::innermost()) {
      recorder.submit(touches_, [&](Recording& parent) { parent.add_inline(recording_); });
      return;
    }
    if (Window::any_pending()) {
      recorder.window().flush();
      for (const runtime::Touch& touch : touches_) Window::flush_conflicting(touch);
    }
    recorder.window().throw_failure();
    run();
  }

 private:
  void run() {
    const std::lock_guard lock(mutex_);
    const bool careful = runtime::needs_care(recording_);
    if (!careful && !bound_) bound_ = plan_.try_bind(recording_);
    if (!careful && bound_) {
      plan_.run();
    } else if (const runtime::Failure failure = runtime::run_with_care(recording_)) {
      throw Error(*failure);
    }
  }

  Recording recording_;
  std::vector<runtime::Touch> touches_;
  runtime::Plan plan_;
  std::mutex mutex_;
  bool bound_ = false;
};

std::shared_ptr<CapturedGraph> capture_graph(FunctionRef<void()> body,
                                             const CaptureOptions& options, Location where) {
  const Source source{"capture", {}, where};
  Recorder::forbid_in_loop(source);
  Recording recording = runtime::BodyScope::record(source, body);
  recording.hold_survivors();
  recording.describe_buffers();
  return std::make_shared<CapturedGraph>(std::move(recording), options);
}

}  // namespace detail

namespace {

detail::CapturedGraph& filled(const std::shared_ptr<detail::CapturedGraph>& graph) {
  if (!graph) fail("the Graph is empty (default-constructed or moved from); assign it a capture");
  return *graph;
}

}  // namespace

void Graph::launch() const { filled(graph_).launch(); }

GraphStats Graph::stats() const { return passes::stats_of(filled(graph_).schedule()); }

std::string Graph::explain() const { return passes::explain(filled(graph_).schedule()); }

}  // namespace sennit
