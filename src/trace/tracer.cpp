#include "trace/tracer.hpp"

#include <algorithm>
#include <atomic>

#include "ir/evaluate.hpp"

namespace sennit::trace {
namespace {

using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::Op;
using ir::Type;

/// Marks the id of a Ref that names an element, not an instruction.
constexpr std::uint32_t element_flag = 1U << 31;

/// Elements outlive their trace for a while, so that a reference kept by mistake is recognised.
constexpr std::size_t max_old_elements = 256;

thread_local Tracer* active_tracer = nullptr;
std::atomic<std::uint32_t> traces_begun{0};

}  // namespace

Tracer& Tracer::active() {
  if (!active_tracer) {
    fail(
        "a Val, or an element such as x(i), was used outside its scope: they exist only inside a "
        "loop body. On the host, use x.host()(i) for a view and get() for a Scalar or Variable");
  }
  return *active_tracer;
}

const Source* Tracer::active_source() { return active_tracer ? active_tracer->source_ : nullptr; }

Trace& Tracer::trace(const Source& source, int rank, std::span<const ir::Reduction> reductions,
                     detail::LoopBody body) {
  source_ = &source;
  serial_ = ++traces_begun;
  trace_.raw.rank = rank;
  trace_.raw.reductions.assign(reductions.begin(), reductions.end());
  trace_.raw.views.clear();
  trace_.raw.body.clear();
  trace_.numbers.clear();
  if (elements_.size() > max_old_elements) elements_.clear();
  scope_of_.clear();
  scope_is_open_.assign(1, true);
  open_.assign(1, {0, Kind::Block});
  abandoned_ = false;

  std::array<Ref, ir::max_rank> indices{};
  std::array<Ref, detail::max_reductions> accumulators;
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

Instr Tracer::load_from(const detail::Handle& view) {
  if (!view.storage()) {
    fail(*source_, "an empty (default-constructed) View or Scalar is used; give it a value first");
  }
  const ir::Layout& layout = view.layout();
  const auto found = std::ranges::find_if(trace_.views, [&](const TracedView& known) {
    return known.storage.get() == view.storage() && known.layout == layout;
  });
  const auto index = found - trace_.views.begin();
  if (found == trace_.views.end()) {
    trace_.views.push_back({detail::StorageRef(view.storage()), layout});
    trace_.raw.views.push_back(
        {.type = layout.type,
         .rank = static_cast<std::uint8_t>(layout.rank),
         .unit_stride = layout.rank > 0 && layout.strides[layout.rank - 1] == 1});
  }
  return ir::make(Kind::Load, layout.type, {}, index);
}

Id Tracer::value_of(Operand operand, Type type, bool copy) {
  if (operand.kind == Operand::Kind::Number) {
    trace_.numbers.push_back(ir::convert(operand.bits, operand.type, type));
    return emit(ir::make(Kind::Number, type, {}, trace_.numbers.size() - 1));
  }
  Id id = ir::none;
  if (operand.kind == Operand::Kind::Stored) {
    id = emit(load_from(*operand.handle));
  } else {
    check_visible(operand.ref);
    const std::uint32_t name = operand.ref.id;
    id = name & element_flag ? emit(elements_[name ^ element_flag].load) : static_cast<Id>(name);
  }
  return copy || operand.type != type ? emit(ir::make_apply(Op::Cast, type, operand.type, {id}))
                                      : id;
}

Ref Tracer::apply(Op op, Type type, std::span<const Operand> operands) {
  if (op == Op::Cast) return ref_to(value_of(operands[0], type, true));
  Instr instr = ir::make_apply(op, ir::is_comparison(op) ? Type::Bool : type, type, {});
  for (std::size_t k = 0; k < operands.size(); ++k) {
    instr.args[k] = value_of(operands[k], op == Op::Select && k == 0 ? Type::Bool : type);
  }
  return ref_to(emit(instr));
}

void Tracer::assign(Ref target, Operand value) {
  check_visible(target);
  if (target.id & element_flag) {
    const Instr load = elements_[target.id ^ element_flag].load;
    Instr store = ir::make(Kind::Store, load.type, {value_of(value, load.type)}, load.imm);
    std::ranges::copy(load.operands(), store.args.begin() + 1);
    emit(store);
  } else {
    const Type type = trace_.raw.body[target.id].type;
    emit(ir::make(Kind::Assign, type, {static_cast<Id>(target.id), value_of(value, type)}));
  }
}

Ref* Tracer::element(const detail::Handle& view, std::span<const Operand> indices) {
  Instr load = load_from(view);
  // Copies, so that the element stays put if its index variable changes later.
  for (std::size_t d = 0; d < indices.size(); ++d)
    load.args[d] = value_of(indices[d], Type::I64, true);
  const Ref ref{static_cast<std::uint32_t>(elements_.size()) | element_flag, serial_};
  return &elements_.emplace_back(Element{ref, load, open_.back().scope}).self;
}

}  // namespace sennit::trace
