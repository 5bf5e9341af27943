// What the Python package needs of the library besides the untyped entry points. It is not
// installed.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sennit/detail/transfer.hpp"
#include "sennit/graph_builder.hpp"

namespace sennit::detail {

[[nodiscard]] SENNIT_API bool is_tracing();
/// Whether this thread's calls go into the body of a capture, or of control flow.
[[nodiscard]] SENNIT_API bool is_recording_body();
/// SENNIT_EXPLAIN.
[[nodiscard]] SENNIT_API bool explains_at_exit();
/// This thread's, for a binding that interprets the user's code to set. Its file is otherwise null.
SENNIT_API Location& line_being_walked();

/// As `trace_if`, but the branches may do nothing.
SENNIT_API void trace_branches(Operand condition, FunctionRef<void()> then,
                               FunctionRef<void()> otherwise);
/// The body being traced rounds each product before it is added.
SENNIT_API void trace_without_contraction();
/// See `ir::Kernel::keeps_order`.
SENNIT_API void trace_keeping_order();
/// In the body being traced, a negative index of a view counts from the end.
SENNIT_API void trace_counting_from_end();
/// `index`, counted from the end if it is negative, and checked against `extent`. `what` names the
/// thing for the message, as in "a tuple".
SENNIT_API Operand trace_subscript(Operand index, Operand extent, std::string_view what);
/// `Exit::Return` in `body` leaves just that.
SENNIT_API void trace_block(FunctionRef<void()> body);

/// Records this thread's calls until `end`, for a body that is no callable.
class SENNIT_API OpenBody {
 public:
  OpenBody(const char* call, Location where);
  OpenBody(const OpenBody&) = delete;
  OpenBody& operator=(const OpenBody&) = delete;
  /// Discards a body that has not ended.
  ~OpenBody();

  /// Once. Calls `use` with a function that makes the body's calls again.
  void end(FunctionRef<void(FunctionRef<void()>)> use);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The two ends of `deferred`.
SENNIT_API void begin_deferred();
SENNIT_API void end_deferred(bool throws_failure);

/// The two ends of `GraphBuilder::on`.
struct SENNIT_API OnStream {
  static std::uint64_t begin(GraphBuilder& builder, const Stream& stream, Location where);
  static void end(std::uint64_t begun);
};

/// A number for the backend that this thread's work would now use.
[[nodiscard]] SENNIT_API int backend_code();
[[nodiscard]] SENNIT_API bool gpu_is_in_force();
/// The GPU that it is on, or that a pin would put it on.
[[nodiscard]] SENNIT_API int gpu_for(const Handle& view);
/// Work on that memory follows its GPU's default stream. This puts that after `stream`.
SENNIT_API void follow_stream(const void* memory, void* stream);
/// Of a view that wraps memory on a GPU, as that is now: recorded work has not run.
[[nodiscard]] SENNIT_API std::uint64_t hash_on_gpu(const Handle& view);
/// These four are of its storage: see that.
[[nodiscard]] SENNIT_API bool is_on_gpu(const Handle& view);
[[nodiscard]] SENNIT_API bool is_exposed(const Handle& view);
SENNIT_API void set_producer(const Handle& view, std::function<bool()> hand_over,
                             std::function<void()> on_write);
SENNIT_API void mark_as_table(const Handle& view);

/// Whether the bytes that they span meet.
[[nodiscard]] SENNIT_API bool views_overlap(const Handle& a, const Handle& b);

[[nodiscard]] SENNIT_API bool graph_is_empty(const Graph& graph);
[[nodiscard]] SENNIT_API bool graph_has_callbacks(const Graph& graph);
/// Whether a kernel has a check that the passes could not prove.
[[nodiscard]] SENNIT_API bool graph_may_fail(const Graph& graph);
/// In a host step: where each of its writes, and then each of its reads, now begins.
[[nodiscard]] SENNIT_API std::span<std::byte* const> declared_addresses();
/// As `capture`, for a graph that must do what its calls would do one by one: see
/// `passes::Defaults::stands_for_calls`.
SENNIT_API Graph capture_as_calls(FunctionRef<void()> body, const CaptureOptions& options,
                                  Location where);
/// The labels of the loops of at least so many iterations that run in order, as those may collide.
SENNIT_API std::vector<std::string> ordered_loops_of(const Graph& graph, std::int64_t iterations);
/// Moves every use of the storage of each of `from` to the same place in the matching one of `to`,
/// which has its shape and strides. `copies` leaves `graph` as it was.
SENNIT_API Graph move_graph(const Graph& graph, std::span<const Handle> from,
                            std::span<const Handle> to, bool copies);
/// Moves the memory that each of `wrapped` names, by so many bytes. Only `graph` may use those,
/// and its callbacks only through `declared_addresses`.
/// This is far quicker than `move_graph`, but does nothing, and returns false, where the graph
/// might then need other code.
SENNIT_API bool shift_graph(const Graph& graph, std::span<const Handle* const> wrapped,
                            std::span<const std::ptrdiff_t> shifts);

/// The loops of a graph, to add to a thread's pending calls again and again, on other memory and
/// without tracing. It keeps none of the graph's Views alive.
class SENNIT_API LoopTemplate {
 public:
  /// What the loops use, that differs each time.
  struct Inputs {
    std::span<const Handle> arrays;   // wrapped memory with no owner
    std::span<const Handle> views;    // or Scalars, or Variables
    std::span<const Handle> numbers;  // Variables that nothing else uses
  };
  /// `results` are Scalars that the graph makes.
  LoopTemplate(const Graph& graph, const Inputs& inputs, std::span<const Handle> results);
  LoopTemplate(const LoopTemplate&) = delete;
  LoopTemplate& operator=(const LoopTemplate&) = delete;
  ~LoopTemplate();

  /// Takes how many bytes each array has moved by, views of the same shapes and strides, and the
  /// bits of each number. Returns new results, or nothing, and records nothing, if views that
  /// shared storage no longer lie alike.
  [[nodiscard]] std::optional<std::vector<Handle>> record(
      std::span<const std::ptrdiff_t> shifts, std::span<const Handle* const> views,
      std::span<const std::uint64_t> bits) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

/// While it lives, work that this thread runs on the CPU calls `check` about twenty times a second.
/// If that throws, the work fails with what it threw, and so do the launches that it waits for.
class SENNIT_API Interruptible {
 public:
  explicit Interruptible(void (*check)());
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// Whether `check` has thrown, now or before.
  bool poll() noexcept;
  [[nodiscard]] const std::exception_ptr& thrown() const { return thrown_; }
  /// This thread's, or null.
  [[nodiscard]] static Interruptible* innermost();

 private:
  void (*check_)();
  Interruptible* outer_;
  std::int64_t due_ = 0;
  std::exception_ptr thrown_;
};

/// The binding has rejected a collective that the other ranks may go on to make.
SENNIT_API void refuse_collective(const CommunicatorRef& group, std::string_view cause);

/// The process will exit with `status`, which whoever calls MPI_Finalize cannot tell Sennit.
SENNIT_API void announce_exit_status(int status);

}  // namespace sennit::detail
