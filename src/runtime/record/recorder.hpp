// Where one thread's calls go, and when they run.
#pragma once

#include <span>
#include <vector>

#include "runtime/execute/async_launches.hpp"
#include "runtime/execute/call_queue.hpp"
#include "runtime/record/bounds.hpp"
#include "runtime/record/call_sites.hpp"
#include "trace/body.hpp"
#include "trace/tracer.hpp"

namespace sennit::runtime {

/// A loop to trace.
struct LoopCall {
  graph::Role role = graph::Role::Loop;
  Source source;
  ir::Box range;
  const detail::Handle* end = nullptr;  // if so, the first dimension has one step for now
  bool end_is_count = false;            // see graph::End
  const detail::Reducers* reducers = nullptr;
  bool scans = false;
  bool is_independent = false;
  std::span<const detail::Handle> fresh;  // what it makes: one for each reduction, if it reduces
  detail::HostCode code;
};

/// The storage of a new Scalar or Variable.
detail::Handle make_value(Source source, ir::Type type);

/// Throws if a bound of `range` is an empty Scalar.
void check_bounds_exist(const Source& source, const detail::Iterations& range);

/// A loop from the range's fixed start. Puts a new Scalar in `results` for each reduction.
LoopCall call_over(Source source, const detail::Iterations& range,
                   std::span<const ir::Reduction> reductions, detail::Handle* results);

class Recorder {
 public:
  /// Made on first use. Its pending work runs when the thread ends.
  static Recorder& of_this_thread();
  void at_thread_end();

  /// Throws if this thread is inside a loop body or a callback, where `source` is not allowed.
  static void check_may_record(const Source& source);
  /// Throws if the host may not look now.
  static void check_may_look(const Source& source);

  /// Traces `body` and records it.
  void record(LoopCall call, detail::LoopBody body);
  /// Records a loop that was not made by tracing. Takes the trace's views.
  void record(LoopCall call, trace::Trace& trace);

  /// Applies `change` to the open body or else the queue, in order with other threads' pending
  /// work on `touches`.
  void submit(std::span<const Touch> touches, detail::FunctionRef<void(Recording&)> change,
              bool has_effects = false);

  /// Submits a copy of a body, in line.
  void submit_whole(const Recording& body);

  void begin_deferred();
  void end_deferred(bool throws_failure);
  [[nodiscard]] bool is_deferring() const { return deferred_depth_ > 0; }
  CallQueue& queue() { return queue_; }
  CallSites& call_sites() { return call_sites_; }

 private:
  /// At a new call site, it also watches the variables that `body` has captured.
  trace::Trace& trace_body(const LoopCall& call, const CallSite* site,
                           std::span<const ir::Reduction> reductions, detail::LoopBody body);

  void add_loop(LoopCall& call, const trace::Trace& trace, std::shared_ptr<const trace::Body> body);

  void part_from_other_gpus(std::span<const Touch> touches);

  CallQueue& queue_ = CallQueue::acquire();
  trace::Tracer tracer_;
  trace::Tracer spare_tracer_;
  CallSites call_sites_;
  trace::BodyCache bodies_;
  bool has_fma_ = backend::in_force().has_fma();
  std::vector<Touch> touches_;
  BoundsChecker bounds_;
  int deferred_depth_ = 0;
  int last_gpu_ = -1;  // that a call has needed
};

/// Runs the queues, but for `except`, and waits for the launches, that conflict with `touches`.
void finish_conflicting_slowly(std::span<const Touch> touches, const CallQueue* except);
inline void finish_conflicting(std::span<const Touch> touches, const CallQueue* except = nullptr) {
  if (CallQueue::any_pending(except) || async_launches::any())
    finish_conflicting_slowly(touches, except);
}

/// What `recording` reads and writes.
std::vector<Touch> touches_of(const Recording& recording);

}  // namespace sennit::runtime
