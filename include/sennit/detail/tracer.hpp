// The untyped tracer under Val. Each call acts on the loop body that this thread is tracing.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "sennit/detail/export.hpp"
#include "sennit/detail/function_ref.hpp"
#include "sennit/detail/types.hpp"

namespace sennit::detail {

class Handle;

/// An argument in braces, or one whose length only a binding knows.
template <class T>
struct List : std::span<const T> {
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
  explicit List(std::span<const T> items) : std::span<const T>(items) {}
};

/// A variable, or an array element, of one trace. Packed, since a Dual lies over elements of any
/// alignment.
struct [[gnu::packed]] Ref {
  std::uint32_t id;
  std::uint32_t trace;
};

struct Operand {
  enum class Kind : std::uint8_t { Number, Traced, Stored };
  Kind kind;
  Type type;
  union {
    std::uint64_t bits;
    Ref ref;
    const Handle* handle;  // a Scalar or Variable
  };
};

using LoopBody = FunctionRef<void(const Ref* indices, const Ref* accumulators)>;

/// A loop's reducers, as a list of single values. The functions act on the Custom ones among them.
struct Reducers {
  std::span<const Reduction> parts;
  FunctionRef<void(const Ref* into)> init;
  FunctionRef<void(const Ref* into, const Ref* from)> join;
};

enum class Exit : std::uint8_t { Break, Continue, Return };

/// Converts the operands to `type` (but Select's first to bool) and applies `op`. The result is a
/// new variable; `Op::Cast` alone converts or copies.
SENNIT_API Ref trace_apply(Op op, Type type, List<Operand> operands);
SENNIT_API void trace_assign(Ref target, Operand value);
/// These three give an element, or for a complex one its two parts, that live until the trace ends.
SENNIT_API Ref* trace_element(const Handle& view, List<Operand> indices);

SENNIT_API Ref* trace_array_element(Ref array, Operand index);
/// Whichever of `choices` that `index` counts to.
SENNIT_API Ref* trace_choice(std::span<const Ref> choices, Operand index);

/// For `trace_array_element`, which checks nothing. A host number that is out of bounds throws at
/// once, and any other fails as the loop runs.
SENNIT_API void trace_check_index(std::int64_t extent, Operand index);
SENNIT_API void trace_check(Operand condition, std::string_view format, List<Operand> values);
/// An array, private to the iteration.
SENNIT_API Ref trace_array(Type type, std::int64_t length, bool zeroed);
/// Returns what the element held.
SENNIT_API Ref trace_atomic(AtomicOp op, Ref element, Operand value, Operand expected);
SENNIT_API void trace_print(std::string_view format, List<Operand> values);
/// A nested loop. Fills one of `results` for each of the reducers' parts.
SENNIT_API void trace_inner(Operand lo, Operand hi, const Reducers& reducers, LoopBody body,
                            Ref* results);

SENNIT_API void trace_if(Operand condition, FunctionRef<void()> then,
                         const FunctionRef<void()>* otherwise);
SENNIT_API void trace_while(FunctionRef<Operand()> condition, FunctionRef<void()> body);
SENNIT_API void trace_exit(Exit exit, Operand condition);
/// Returns the loop's counter.
SENNIT_API Ref trace_serial_begin(Operand lo, Operand hi);
/// Whether to call the loop's body now. That is once, except while host state is being checked.
SENNIT_API bool trace_serial_next();
SENNIT_API void trace_serial_end();
SENNIT_API void trace_serial_abandon() noexcept;

}  // namespace sennit::detail
