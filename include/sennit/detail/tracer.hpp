// The untyped tracer under Val. Each call acts on the loop body that this thread is tracing.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "sennit/detail/export.hpp"
#include "sennit/detail/function_ref.hpp"
#include "sennit/detail/types.hpp"

namespace sennit::detail {

class Handle;

/// A variable, or an array element, of one trace.
struct Ref {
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

enum class Exit : std::uint8_t { Break, Continue, Return };

/// Converts the operands to `type` (but Select's first to bool) and applies `op`. The result is a
/// new variable; `Op::Cast` alone converts or copies.
SENNIT_API Ref trace_apply(Op op, Type type, std::initializer_list<Operand> operands);
SENNIT_API void trace_assign(Ref target, Operand value);
/// The result lives until the trace ends.
SENNIT_API Ref* trace_element(const Handle& view, std::initializer_list<Operand> indices);

SENNIT_API void trace_if(Operand condition, FunctionRef<void()> then,
                         const FunctionRef<void()>* otherwise);
SENNIT_API void trace_while(FunctionRef<Operand()> condition, FunctionRef<void()> body);
SENNIT_API void trace_exit(Exit exit, Operand condition);
/// Returns the loop's counter.
SENNIT_API Ref trace_serial_begin(Operand lo, Operand hi);
SENNIT_API void trace_serial_end();
SENNIT_API void trace_serial_abandon() noexcept;

}  // namespace sennit::detail
