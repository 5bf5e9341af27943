#include "runtime/record/recorder.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "backend/cuda/driver/device.hpp"
#include "runtime/api/callback.hpp"
#include "runtime/api/plain_loop.hpp"
#include "runtime/record/body_scope.hpp"
#include "runtime/record/target.hpp"
#include "support/files/timeline.hpp"
#include "support/settings.hpp"
#include "support/threads/per_thread.hpp"
#include "trace/arms.hpp"
#include "trace/scan.hpp"

namespace sennit::runtime {

detail::Handle make_value(Source source, ir::Type type) {
  using detail::Storage;
  return {new Storage(Storage::Kind::Value, std::move(source), ir::size_of(type)), {.type = type}};
}

void check_bounds_exist(const Source& source, const detail::Iterations& range) {
  for (const detail::Handle* bound : {range.begin, range.end}) {
    if (bound && !bound->storage())
      fail(source, "a bound of the range is an empty (default-constructed) Scalar");
  }
}

LoopCall call_over(Source source, const detail::Iterations& range,
                   std::span<const ir::Reduction> reductions, detail::Handle* results) {
  for (std::size_t r = 0; r < reductions.size(); ++r)
    results[r] = make_value(source, reductions[r].type);
  LoopCall call{.source = std::move(source),
                .range = range.box,
                .end = range.end,
                .fresh = {results, reductions.size()}};
  if (const std::int64_t lo = call.range.lo[0]; range.end)
    call.range.hi[0] = lo + (lo < std::numeric_limits<std::int64_t>::max() ? 1 : 0);
  return call;
}

Recorder& Recorder::of_this_thread() {
  return PerThread<Recorder>::get([] {
    settings();  // a bad one throws from the first call, not from whenever work runs
    timeline::enabled();
    std::ignore = backend::in_force().describe_device();
    return new Recorder;
  });
}

void Recorder::at_thread_end() {
  queue_.release();
  async_launches::wait_for_this_threads();
}

void Recorder::check_may_record(const Source& source) {
  if (const Source* loop = running_plain_body()) {
    fail(*loop,
         "{} cannot be used inside a loop body. There, read a Scalar or Variable as s(), and index "
         "a View as x(i); do the rest before the loop",
         source.call);
  }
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
         "View as x(i), and loop over serial(lo, hi) or inner(lo, hi); do the rest before the loop",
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

trace::Trace& Recorder::trace_body(const LoopCall& call, const CallSite* site,
                                   std::span<const ir::Reduction> reductions,
                                   detail::LoopBody body) {
  if (!site || !site->is_new())
    return tracer_.trace(call.source, call.range.rank, reductions, body);
  trace::ArmSurvey survey(call.code);
  trace::Trace& trace = tracer_.trace(call.source, call.range.rank, reductions, body, &survey);
  if (survey.sets_captured_variable()) {
    trace.views.clear();
    trace::refuse_host_state_in_arm(call.source);
  }
  return trace;
}

void Recorder::record(LoopCall call, detail::LoopBody body) {
  check_may_record(call.source);
  check_range(call.source, call.range);
  const auto reductions = call.reducers ? call.reducers->parts : std::span<const ir::Reduction>();
  const bool has_join =
      std::ranges::count(reductions, ir::Combine::Custom, &ir::Reduction::combine) > 0;
  ir::Join join = has_join ? trace::trace_join(tracer_, call.source, *call.reducers) : ir::Join();
  CallSite* site = call_sites_.find(call.code, call.source.where);
  trace::Trace& trace = trace_body(call, site, reductions, body);
  try {
    trace.raw.join = std::move(join);
    trace.raw.is_independent = call.is_independent;
    if (call.scans) trace.raw.scan = trace::scan_for(reductions);
    auto traced = bodies_.body_of(trace, call.source, has_fma_);
    if (site && site->needs_check(traced->id.low)) {
      trace::check_host_state(spare_tracer_, call.source, trace, body, call.code);
      site->note_checked(traced->id.low);
    }
    add_loop(call, trace, std::move(traced));
  } catch (...) {
    trace.views.clear();
    throw;
  }
  trace.views.clear();
}

void Recorder::record(LoopCall call, trace::Trace& trace) {
  try {
    add_loop(call, trace, bodies_.body_of(trace, call.source, has_fma_));
  } catch (...) {
    trace.views.clear();
    throw;
  }
  trace.views.clear();
}

void Recorder::add_loop(LoopCall& call, const trace::Trace& trace,
                        std::shared_ptr<const trace::Body> body) {
  graph::Loop loop{.role = call.role, .body = std::move(body), .range = call.range};
  // The body may have accumulators that the caller knows nothing of.
  const std::size_t given = trace.raw.reductions.size();
  std::vector<detail::Handle> all_results;
  if (const auto& all = loop.body->kernel.reductions; all.size() > given) {
    all_results.assign(call.fresh.begin(), call.fresh.end());
    for (const ir::Reduction extra : std::span(all).subspan(given))
      all_results.push_back(make_value(call.source, extra.type));
    call.fresh = all_results;
  }
  const auto results = call.fresh.first(loop.body->kernel.reductions.size());
  loop.source = std::move(call.source);
  loop.views.reserve(trace.views.size());
  touches_.clear();
  for (const trace::TracedView& view : trace.views) {
    touches_.push_back({view.storage.get(), loop.body->writes[loop.views.size()]});
    loop.views.push_back({0, view.layout});
  }
  check_one_device(loop.source, touches_);
  if (call.end && call.range.size() > 0) {
    loop.end = graph::End{.type = call.end->layout().type,
                          .greatest = bounds_.greatest_end(loop, trace),
                          .is_count = call.end_is_count};
    touches_.push_back({call.end->storage(), false});
  } else {
    bounds_.check(loop, trace);
  }
  submit(touches_, [&](Recording& recording) {
    for (const detail::Handle& handle : call.fresh)
      recording.declare(handle.storage(), handle.layout());
    recording.add_loop(std::move(loop), trace, results, call.end ? call.end->storage() : nullptr);
  });
}

/// Pending calls run on one GPU.
void Recorder::part_from_other_gpus(std::span<const Touch> touches) {
  const int gpu = gpu_of(touches);
  if (gpu < 0) return;
  const int usual = backend::cuda::Device::usual().ordinal;
  if (gpu != (last_gpu_ < 0 ? usual : last_gpu_)) queue_.flush();
  last_gpu_ = gpu;
}

void Recorder::submit(std::span<const Touch> touches, detail::FunctionRef<void(Recording&)> change,
                      bool has_effects) {
  if (BodyScope* scope = BodyScope::innermost()) {
    scope->add(change);
    return;
  }
  for (const Touch& touch : touches) {
    if (touch.storage->has_producer()) touch.storage->take_from_producer();
  }
  // A callback holds handles, and so would hide that the user has dropped the last one.
  // Another language's libraries use its arrays as they please, so nothing waits on those.
  const bool may_defer = deferred_depth_ > 0 && !has_effects && !is_called_by_binding();
  const bool must_finish =
      (has_effects && deferred_depth_ == 0) ||
      std::ranges::any_of(touches, [&](const Touch& touch) {
        return touch.storage->exposed() && (!may_defer || !touch.storage->has_handles());
      });
  if (Storage::any_has_met_gpu()) part_from_other_gpus(touches);
  finish_conflicting(touches, &queue_);
  if (has_effects && deferred_depth_ == 0) queue_.flush();  // out of reach of what it may throw
  queue_.add(change);
  if (must_finish) {
    queue_.flush();
    queue_.throw_failure();
  } else {
    queue_.flush_if_full();
  }
}

void Recorder::submit_whole(const Recording& body) {
  submit(
      touches_of(body), [&](Recording& recording) { recording.add_inline(body); },
      body.has_effects());
}

void Recorder::begin_deferred() {
  check_may_record({.call = "deferred"});
  ++deferred_depth_;
}

void Recorder::end_deferred(bool throws_failure) {
  if (--deferred_depth_ > 0 || BodyScope::innermost()) return;
  queue_.flush();
  if (throws_failure) queue_.throw_failure();
}

void finish_conflicting_slowly(std::span<const Touch> touches, const CallQueue* except) {
  for (const Touch& touch : touches) {
    wait_out_callbacks(touch.storage->source().label, [&] {
      return CallQueue::is_running(&touch) || async_launches::any_conflicts_with(touch);
    });
  }
  if (CallQueue::any_pending(except)) {
    for (const Touch& touch : touches) CallQueue::flush_conflicting(touch, except);
  }
  if (async_launches::any()) {
    for (const Touch& touch : touches) async_launches::wait_for_conflicting(touch);
  }
}

std::vector<Touch> touches_of(const Recording& recording) {
  std::vector<Touch> touches;
  for (const Slot& slot : recording.slots()) touches.push_back({&slot.storage(), slot.written});
  return touches;
}

}  // namespace sennit::runtime
