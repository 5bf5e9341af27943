#include "trace/tracer.hpp"

#include <atomic>

#include "ir/evaluate.hpp"

namespace sennit::trace {
namespace {

/// Elements outlive their trace for a while, so that a reference kept by mistake is recognised.
constexpr std::size_t max_old_elements = 256;

std::atomic<std::uint32_t> traces_begun{0};

}  // namespace

Tracer& Tracer::active() {
  if (!active_tracer) {
    fail(
        "a Val, or an element such as x(i), was used outside its scope: they exist only inside a "
        "loop body. On the host, use x.host()(i) for a view and get() for a Scalar or Variable. A "
        "body that takes std::int64_t has no Vals: there, use C++'s own types and control flow, "
        "and read a Scalar as s()");
  }
  return *active_tracer;
}

Trace& Tracer::trace(const Source& source, int rank, std::span<const ir::Reduction> reductions,
                     detail::LoopBody body, Arms* arms) {
  source_ = &source;
  arms_ = arms;
  serial_ = ++traces_begun;
  trace_.raw.rank = rank;
  trace_.raw.reductions.assign(reductions.begin(), reductions.end());
  trace_.raw.views.clear();
  trace_.raw.body.clear();
  trace_.raw.join = {};
  trace_.raw.scan = ir::Scan::None;
  trace_.raw.texts.clear();
  trace_.raw.messages.clear();
  trace_.raw.counts_from_end = trace_.raw.keeps_order = false;
  inner_loop_ = none;
  trace_.numbers.clear();
  trace_.nested.clear();
  trace_.contracts = true;
  if (elements_.size() > max_old_elements) elements_.clear();
  scope_of_.clear();
  scope_is_open_.assign(1, true);
  open_.assign(1, {0, Kind::Block});
  abandoned_ = false;

  std::array<Ref, ir::max_rank> indices{};
  std::array<Ref, std::size_t{2} * detail::max_reductions> accumulators;  // a join has two of each
  for (int d = 0; d < rank; ++d) indices[d] = ref_to(emit(ir::make(Kind::Index, Type::I64, {}, d)));
  for (std::size_t r = 0; r < reductions.size(); ++r) {
    accumulators[r] = ref_to(emit(ir::make(Kind::Accumulator, reductions[r].type, {}, r)));
  }

  trace_.views.clear();
  active_tracer = this;
  try {
    body(indices.data(), accumulators.data());
    abandoned_ = abandoned_ || open_.size() > 1;
    check_not_abandoned();
  } catch (...) {
    active_tracer = nullptr;
    trace_.views.clear();
    throw;
  }
  active_tracer = nullptr;
  trace_.raw.numbers = static_cast<int>(trace_.numbers.size());
  return trace_;
}

Id Tracer::emit(const Instr& instr) {
  scope_of_.push_back(open_.back().scope);
  return trace_.raw.add(instr);
}

void Tracer::check_visible(Ref ref) const {
  if (ref.trace != serial_) {
    fail(*source_,
         "a value from another loop's body is used outside its scope; pass it through a View or a "
         "Scalar");
  }
  const int scope =
      ref.id & element_flag ? elements_[ref.id ^ element_flag].scope : scope_of_[ref.id];
  if (!scope_is_open_[scope]) {
    fail(
        *source_,
        "a value made inside an if_, serial or while_ is used outside its scope; declare it before "
        "that, and assign to it inside");
  }
}

Id Tracer::value_of(Ref ref) {
  check_visible(ref);
  return ref.id & element_flag ? load_element(elements_[ref.id ^ element_flag])
                               : static_cast<Id>(ref.id);
}

Id Tracer::value_of(Operand operand, Type type, bool copy) {
  if (operand.kind == Operand::Kind::Number) {
    trace_.numbers.push_back(ir::convert(operand.bits, operand.type, type));
    return emit(ir::make(Kind::Number, type, {}, trace_.numbers.size() - 1));
  }
  const Id id = operand.kind == Operand::Kind::Stored ? emit(load_from(*operand.handle))
                                                      : value_of(operand.ref);
  return copy || operand.type != type ? emit(ir::make_apply(Op::Cast, type, operand.type, {id}))
                                      : id;
}

Ref Tracer::apply(Op op, Type type, std::span<const Operand> operands) {
  if (op == Op::Cast) return ref_to(value_of(operands[0], type, true));
  if (const Type from = operands[0].type; op == Op::Bitcast)
    return ref_to(emit(ir::make_apply(op, type, from, {value_of(operands[0], from)})));
  if (ir::is_half(type) && op == Op::Nextafter) return next_half(type, operands[0], operands[1]);
  if (ir::is_half(type) && ir::is_library_call(op)) return call_in_float(op, type, operands);
  Instr instr = ir::make_apply(op, ir::is_comparison(op) ? Type::Bool : type, type, {});
  for (std::size_t k = 0; k < operands.size(); ++k) {
    instr.args[k] = value_of(operands[k], op == Op::Select && k == 0 ? Type::Bool : type);
  }
  return ref_to(emit(instr));
}

Type Tracer::type_of(Ref ref) const {
  return ref.id & element_flag ? elements_[ref.id ^ element_flag].load.type
                               : trace_.raw.body[ref.id].type;
}

void Tracer::assign(Ref target, Operand value) {
  check_visible(target);
  assign(target, value_of(value, type_of(target)));
}

void Tracer::assign(Ref target, Id value) {
  if (target.id & element_flag) {
    store_element(elements_[target.id ^ element_flag], value);
    return;
  }
  if (static_cast<Id>(target.id) < inner_loop_) {
    fail(*source_,
         "an inner loop assigns to a Val from outside it, so its passes would race; use the result "
         "of parallel_reduce(inner(lo, hi), ...), or serial(lo, hi). Make a Random inside the "
         "inner loop");
  }
  emit(ir::make(Kind::Assign, type_of(target), {static_cast<Id>(target.id), value}));
}

}  // namespace sennit::trace
