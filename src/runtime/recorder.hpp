// Where one thread's calls go, and when they run.
#pragma once

#include <span>
#include <vector>

#include "runtime/bounds.hpp"
#include "runtime/window.hpp"
#include "trace/body.hpp"
#include "trace/tracer.hpp"

namespace sennit::runtime {

class Recorder {
 public:
  /// Made on first use. Its pending work runs when the thread ends.
  static Recorder& of_this_thread();

  /// Throws if this thread is inside a loop body or a callback, where `source` is not allowed.
  static void check_may_record(const Source& source);
  /// Throws if the host may not look now.
  static void check_may_look(const Source& source);

  /// Traces `body` and records it. `fresh` is what it makes: one for each reduction, if it reduces.
  void record(graph::Role role, Source source, const ir::Box& range,
              std::span<const ir::Reduction> reductions, detail::LoopBody body,
              std::span<const detail::Handle> fresh);

  /// Applies `change` to the open body or else the window, in order with other threads' pending
  /// work on `touches`.
  void submit(std::span<const Touch> touches, detail::FunctionRef<void(Recording&)> change,
              bool has_callbacks = false);

  /// Submits a copy of a body, in line.
  void submit_whole(const Recording& body);

  void run_deferred(detail::FunctionRef<void()> body);
  Window& window() { return window_; }

 private:
  Window& window_ = Window::acquire();
  trace::Tracer tracer_;
  trace::BodyCache bodies_;
  std::vector<Touch> touches_;
  BoundsChecker bounds_;
  int deferred_depth_ = 0;
};

/// Runs the windows, but for `except`, and waits for the launches, that conflict with `touches`.
void finish_conflicting(std::span<const Touch> touches, const Window* except = nullptr);

/// What `recording` reads and writes.
std::vector<Touch> touches_of(const Recording& recording);

}  // namespace sennit::runtime
