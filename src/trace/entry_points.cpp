// sennit/detail/tracer.hpp, on the thread's active tracer.
#include "support/for_bindings.hpp"
#include "trace/tracer.hpp"

namespace sennit::detail {

using trace::Tracer;

Ref trace_apply(Op op, Type type, List<Operand> operands) {
  return Tracer::active().apply(op, type, operands);
}

void trace_assign(Ref target, Operand value) { Tracer::active().assign(target, value); }

Ref* trace_element(const Handle& view, List<Operand> indices) {
  return Tracer::active().element(view, indices);
}

Ref* trace_array_element(Ref array, Operand index) {
  return Tracer::active().array_element(array, index);
}

Ref* trace_choice(std::span<const Ref> choices, Operand index) {
  return Tracer::active().choice(choices, index);
}

void trace_check_index(std::int64_t extent, Operand index) {
  Tracer::active().check_index(extent, index);
}

void trace_check(Operand condition, std::string_view format, List<Operand> values) {
  Tracer::active().check(condition, format, values);
}

Operand trace_subscript(Operand index, Operand extent, std::string_view what) {
  return Tracer::active().subscript(index, extent, what);
}

void trace_counting_from_end() { Tracer::active().count_from_end(); }

Ref trace_array(Type type, std::int64_t length, bool zeroed) {
  return Tracer::active().array(type, length, zeroed);
}

Ref trace_atomic(AtomicOp op, Ref element, Operand value, Operand expected) {
  return Tracer::active().atomic(op, element, value, expected);
}

void trace_print(std::string_view format, List<Operand> values) {
  Tracer::active().print(format, values);
}

void trace_if(Operand condition, FunctionRef<void()> then, const FunctionRef<void()>* otherwise) {
  Tracer::active().branch(condition, then, otherwise);
}

void trace_branches(Operand condition, FunctionRef<void()> then, FunctionRef<void()> otherwise) {
  Tracer::active().branch(condition, then, &otherwise, true);
}

void trace_block(FunctionRef<void()> body) { Tracer::active().block(body); }

void trace_without_contraction() { Tracer::active().forbid_contraction(); }

void trace_keeping_order() { Tracer::active().keep_order(); }

bool is_tracing() { return Tracer::active_source() != nullptr; }

void trace_while(FunctionRef<Operand()> condition, FunctionRef<void()> body) {
  Tracer::active().loop(condition, body);
}

void trace_exit(Exit exit, Operand condition) { Tracer::active().exit(exit, condition); }

Ref trace_serial_begin(Operand lo, Operand hi) { return Tracer::active().begin_serial(lo, hi); }

bool trace_serial_next() { return Tracer::active().next_serial(); }

void trace_serial_end() { Tracer::active().end_serial(); }

void trace_serial_abandon() noexcept { Tracer::abandon_serial(); }

}  // namespace sennit::detail
