#include "runtime/recorder.hpp"

#include <algorithm>

#include "runtime/body_scope.hpp"
#include "runtime/callback.hpp"
#include "runtime/flights.hpp"
#include "support/settings.hpp"
#include "support/timeline.hpp"

namespace sennit::runtime {
namespace {

// A plain pointer, which stays usable while the thread's other objects are destroyed.
thread_local Recorder* this_threads_recorder = nullptr;

struct AtThreadEnd {
  AtThreadEnd() = default;
  AtThreadEnd(const AtThreadEnd&) = delete;
  AtThreadEnd& operator=(const AtThreadEnd&) = delete;
  ~AtThreadEnd() {
    this_threads_recorder->window().release();
    flights::wait_for_this_threads();
    delete std::exchange(this_threads_recorder, nullptr);
  }
};

}  // namespace

Recorder& Recorder::of_this_thread() {
  if (!this_threads_recorder) {
    settings();  // a bad one throws from the first call, not from whenever work runs
    timeline::enabled();
    this_threads_recorder = new Recorder;
    thread_local const AtThreadEnd at_thread_end;
  }
  return *this_threads_recorder;
}

void Recorder::check_may_record(const Source& source) {
  if (const Source* callback = running_callback()) {
    fail(*callback,
         "{} cannot be used inside a host step or a native kernel. There, reach what was declared "
         "with host(), host_read(), get() and set(), as in v.set(v.get() + 1); record the rest "
         "outside",
         source.call);
  }
  if (const Source* loop = trace::Tracer::active_source()) {
    fail(*loop,
         "{} cannot be used inside a loop body. There, read a Scalar or Variable as s(), index a "
         "View as x(i), and loop with serial(lo, hi); do the rest before the loop",
         source.call);
  }
}

void Recorder::check_may_look(const Source& source) {
  check_may_record(source);
  if (const BodyScope* scope = BodyScope::innermost()) {
    fail(
        source,
        "the host cannot look during a capture: the body of {} is only being recorded. Look before "
        "or after it, keep the value in the graph with Scalar arithmetic and run_if, or record the "
        "look with on_host",
        scope->source().name());
  }
}

void Recorder::record(graph::Role role, Source source, const ir::Box& range,
                      std::span<const ir::Reduction> reductions, detail::LoopBody body,
                      std::span<const detail::Handle> fresh) {
  check_may_record(source);
  check_range(source, range);
  trace::Trace& trace = tracer_.trace(source, range.rank, reductions, body);
  try {
    graph::Loop loop{.role = role, .body = bodies_.body_of(trace.raw, source), .range = range};
    loop.source = std::move(source);
    loop.views.reserve(trace.views.size());
    touches_.clear();
    for (const trace::TracedView& view : trace.views) {
      touches_.push_back({view.storage.get(), loop.body->writes[loop.views.size()]});
      loop.views.push_back({0, view.layout});
    }
    bounds_.check(loop, trace);
    submit(touches_, [&](Recording& recording) {
      for (const detail::Handle& handle : fresh)
        recording.declare(handle.storage(), handle.layout());
      recording.add_loop(std::move(loop), trace, fresh.first(reductions.size()));
    });
  } catch (...) {
    trace.views.clear();
    throw;
  }
  trace.views.clear();
}

void Recorder::submit(std::span<const Touch> touches, detail::FunctionRef<void(Recording&)> change,
                      bool has_callbacks) {
  if (BodyScope* scope = BodyScope::innermost()) {
    change(scope->recording());
    return;
  }
  // A callback holds handles, and so would hide that the user has dropped the last one.
  const bool may_defer = deferred_depth_ > 0 && !has_callbacks;
  const bool must_finish =
      (has_callbacks && deferred_depth_ == 0) ||
      std::ranges::any_of(touches, [&](const Touch& touch) {
        return touch.storage->exposed() && (!may_defer || !touch.storage->has_handles());
      });
  finish_conflicting(touches, &window_);
  if (has_callbacks && deferred_depth_ == 0) window_.flush();  // out of reach of what it may throw
  window_.add(change);
  if (must_finish) {
    window_.flush();
    window_.throw_failure();
  } else {
    window_.flush_if_full();
  }
}

void Recorder::submit_whole(const Recording& body) {
  submit(
      touches_of(body), [&](Recording& recording) { recording.add_inline(body); },
      body.has_callbacks());
}

void Recorder::run_deferred(detail::FunctionRef<void()> body) {
  check_may_record({.call = "deferred"});
  const auto leave = [&] {
    const bool outermost = --deferred_depth_ == 0 && !BodyScope::innermost();
    if (outermost) window_.flush();
    return outermost;
  };
  ++deferred_depth_;
  try {
    body();
  } catch (...) {
    leave();
    throw;
  }
  if (leave()) window_.throw_failure();
}

void finish_conflicting(std::span<const Touch> touches, const Window* except) {
  if (Window::any_pending(except)) {
    for (const Touch& touch : touches) Window::flush_conflicting(touch, except);
  }
  if (flights::any()) {
    for (const Touch& touch : touches) flights::wait_for_conflicting(touch);
  }
}

std::vector<Touch> touches_of(const Recording& recording) {
  std::vector<Touch> touches;
  for (const Slot& slot : recording.slots()) touches.push_back({&slot.storage(), slot.written});
  return touches;
}

}  // namespace sennit::runtime
