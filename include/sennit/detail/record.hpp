// Untyped entry points that add work to the thread's pending calls, or to the open capture.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "sennit/detail/arguments.hpp"
#include "sennit/detail/export.hpp"
#include "sennit/detail/function_ref.hpp"
#include "sennit/detail/handle.hpp"
#include "sennit/detail/host_code.hpp"
#include "sennit/detail/tracer.hpp"

namespace sennit::detail {

/// Each handle that is not null is an integer that stands in for a bound of the first dimension.
struct Iterations {
  Box box;
  const Handle* begin = nullptr;
  const Handle* end = nullptr;
  bool is_independent = false;  // the user asserts that no two collide
  HostCode code{};              // of the body
};

/// Fills one of `results` for each of the reducers' parts.
SENNIT_API void record_loop(const Label& label, const Iterations& range, const Reducers& reducers,
                            LoopBody body, Handle* results);
SENNIT_API void record_scan(const Label& label, const Iterations& range, const Reducers& reducers,
                            LoopBody body, Handle* results);

/// Scalar arithmetic: as `trace_apply`, with a new Scalar for the result.
SENNIT_API Handle record_apply(Op op, Type type, List<Operand> operands);
SENNIT_API Handle record_variable(const Label& label, Type type, Operand initial);
SENNIT_API void record_set(const Handle& variable, Operand value);

SENNIT_API void record_copy(const Handle& to, const Handle& from, Location where);
/// `parts` has a value for each part of an element.
SENNIT_API void record_fill(const Handle& view, List<Operand> parts, Location where);
SENNIT_API void record_sort(const Handle& keys, List<Handle> values, Location where);
SENNIT_API void record_rotate(std::span<const Handle> views, Location where);

/// Calls `body` `count` times, and rolls up what it records.
SENNIT_API void record_repeat(std::int64_t count, FunctionRef<void()> body, Location where);
SENNIT_API void record_repeat_captured(std::int64_t count, FunctionRef<void()> body,
                                       Location where);

/// A body that data may skip or repeat.
struct ControlBody {
  FunctionRef<void()> call;
  HostCode code{};
};

/// `limit` may be null. Returns the Scalar that counts the passes.
SENNIT_API Handle record_repeat_while(const Handle& running, const Bound* limit,
                                      const ControlBody& body, Location where);
SENNIT_API void record_run_if(const Handle& flag, const ControlBody& body, Location where);
/// Runs the case that `choice`, an integer or a bool, names; none if there is no such case.
SENNIT_API void record_switch(const char* call, const Handle& choice,
                              List<std::pair<std::int64_t, ControlBody>> cases, Location where);
SENNIT_API void run_tracing_once(FunctionRef<void()> calls);
SENNIT_API void run_deferred(FunctionRef<void()> body);

}  // namespace sennit::detail
