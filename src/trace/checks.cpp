// The tracer's run-time checks. passes/kernel/check_bounds.cpp adds those of views.
#include <algorithm>

#include "ir/evaluate.hpp"
#include "trace/tracer.hpp"

namespace sennit::trace {

namespace {

std::string out_of_bounds(std::string_view what) {
  return fmt::format("index {{}} is out of bounds for {} of {{}}", ir::as_format(what));
}

}  // namespace

Id Tracer::emit_check(Instr check, std::string message) {
  std::vector<std::string>& messages = trace_.raw.messages;
  check.imm = std::ranges::find(messages, message) - messages.begin();
  if (check.imm == messages.size()) messages.push_back(std::move(message));
  return emit(check);
}

void Tracer::check(Operand condition, std::string_view format, std::span<const Operand> values) {
  if (values.size() > ir::most_reported_values)
    fail(*source_, "the message \"{}\" has more than {} values", format, ir::most_reported_values);
  Instr instr = ir::make(Kind::Check, Type::Bool, {value_of(condition, Type::Bool)});
  std::vector<Type> types;
  for (const Operand& value : values) {
    types.push_back(value.type);
    instr.args[types.size()] = value_of(value, value.type);
  }
  try {
    ir::format_values(format, types, std::array<Bits, ir::most_reported_values>{});
  } catch (const std::runtime_error& error) {
    fail(*source_, "the message \"{}\" does not suit its values: {}", format, error.what());
  }
  emit_check(instr, std::string(format));
}

void Tracer::check_index(std::int64_t extent, Operand index) {
  if (index.kind != Operand::Kind::Number) {
    const Id at = value_of(index, Type::I64);
    const Id end = emit(ir::make(Kind::Const, Type::I64, {}, extent));
    emit_check(ir::make(Kind::InBounds, Type::I64, {at, end}), out_of_bounds("an array"));
  } else if (index.bits >= static_cast<Bits>(extent)) {
    fail(*source_, "index {} is out of bounds for an array of {}",
         static_cast<std::int64_t>(index.bits), extent);
  }
}

Operand Tracer::subscript(Operand index, Operand extent, std::string_view what) {
  if (index.kind == Operand::Kind::Number && extent.kind == Operand::Kind::Number) {
    const auto at = static_cast<std::int64_t>(index.bits);
    const auto end = static_cast<std::int64_t>(extent.bits);
    if (at >= -end && at < end) return operand_of(ir::to_bits(at < 0 ? at + end : at), Type::I64);
  }
  const Id at = index_of(index), end = value_of(extent, Type::I64);
  return operand_of(
      ref_to(emit_check(ir::make(Kind::Subscript, Type::I64, {at, end}), out_of_bounds(what))),
      Type::I64);
}

/// A huge unsigned index must not turn negative, and so count from the end.
Id Tracer::index_of(Operand index) {
  if (index.type != Type::U64) return value_of(index, Type::I64, true);
  const std::array operands{index, operand_of(Bits{1} << 62, Type::U64)};
  return value_of(operand_of(apply(Op::Min, Type::U64, operands), Type::U64), Type::I64);
}

}  // namespace sennit::trace
