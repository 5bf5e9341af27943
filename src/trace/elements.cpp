// The tracer's elements: of views, of local arrays, and of arrays of accumulators.
#include <algorithm>

#include "ir/reduction.hpp"
#include "trace/tracer.hpp"

namespace sennit::trace {

/// Each part of a complex view is a strided view of its own.
Instr Tracer::load_from(const detail::Handle& view, int part) {
  if (!view.storage()) {
    fail(*source_, "an empty (default-constructed) View or Scalar is used; give it a value first");
  }
  ir::Layout layout = view.layout();
  if (const int parts = std::exchange(layout.parts, 1); parts > 1) {
    for (std::int64_t& stride : layout.strides) stride *= parts;
    if (layout.size() > 0) layout.offset += std::int64_t{part} * ir::size_of(layout.type);
  }
  const auto found = std::ranges::find_if(trace_.views, [&](const TracedView& known) {
    return known.storage.get() == view.storage() && known.layout == layout;
  });
  const auto index = found - trace_.views.begin();
  if (found == trace_.views.end()) {
    trace_.views.push_back({detail::StorageRef(view.storage()), layout});
    trace_.raw.views.push_back(ir::param_for(layout));
  }
  return ir::make(Kind::Load, layout.type, {}, index);
}

Ref* Tracer::add_element(const Instr& load) {
  const Ref ref{static_cast<std::uint32_t>(elements_.size()) | element_flag, serial_};
  return elements_.emplace_back(Element{{ref, ref}, load, open_.back().scope}).self.data();
}

Ref* Tracer::element(const detail::Handle& view, std::span<const Operand> indices) {
  ensure(view.layout().parts <= 2, "a struct is traced whole");
  Instr load = load_from(view);
  // Copies, so that the element stays put if its index variable changes later.
  for (std::size_t d = 0; d < indices.size(); ++d)
    load.args[d] =
        trace_.raw.counts_from_end ? index_of(indices[d]) : value_of(indices[d], Type::I64, true);
  Ref* parts = add_element(load);
  if (view.layout().parts > 1) {
    load.imm = load_from(view, 1).imm;
    parts[1] = *add_element(load);
  }
  return parts;
}

Ref Tracer::array(Type type, std::int64_t length, bool zeroed) {
  Instr declaration = ir::make(Kind::Var, type, {}, length);
  declaration.is_uninitialised = !zeroed;
  return ref_to(emit(declaration));
}

Ref* Tracer::array_element(Ref array, Operand index) {
  check_visible(array);
  const Instr declared = trace_.raw.body[array.id];
  // A constant, not a host number, so that the array can live in registers.
  const Id at = index.kind == Operand::Kind::Number
                    ? emit(ir::make(Kind::Const, Type::I64, {}, index.bits))
                    : value_of(index, Type::I64, true);
  return add_element(ir::make(Kind::Read, declared.type, {static_cast<Id>(array.id), at}));
}

Ref* Tracer::choice(std::span<const Ref> choices, Operand index) {
  check_index(std::ssize(choices), index);
  for (const Ref choice : choices) check_visible(choice);
  const bool known = index.kind == Operand::Kind::Number;
  Ref* ref = add_element(
      ir::make(Kind::Read, type_of(choices[0]), {known ? none : value_of(index, Type::I64, true)}));
  if (known) *ref = choices[index.bits];
  for (const Ref choice : choices) {
    if (!known && !(choice.id & element_flag))
      trace_.raw.body[choice.id].is_chosen_by_data =
          trace_.raw.body[choice.id].kind == Kind::Accumulator;
  }
  elements_.back().choices.assign(choices.begin(), choices.end());
  return ref;
}

Id Tracer::is_choice(const Element& element, std::size_t choice) {
  return emit(
      ir::make_apply(Op::Eq, Type::Bool, Type::I64,
                     {element.load.args[0], emit(ir::make(Kind::Const, Type::I64, {}, choice))}));
}

Id Tracer::load_element(const Element& element) {
  if (element.choices.empty()) return emit(element.load);
  const Type type = element.load.type;
  Id value = value_of(element.choices[0]);
  for (std::size_t k = 1; k < element.choices.size(); ++k) {
    value = emit(ir::make_apply(Op::Select, type, type,
                                {is_choice(element, k), value_of(element.choices[k]), value}));
  }
  return value;
}

void Tracer::store_element(const Element& element, Id value) {
  const Instr& load = element.load;
  if (!element.choices.empty()) {
    value = emit(ir::make_apply(Op::Cast, load.type, load.type, {value}));  // it may be one of them
    for (std::size_t k = 0; k < element.choices.size(); ++k) {
      assign(element.choices[k],
             emit(ir::make_apply(Op::Select, load.type, load.type,
                                 {is_choice(element, k), value, value_of(element.choices[k])})));
    }
  } else if (load.kind == Kind::Read) {
    emit(ir::make(Kind::Assign, load.type, {load.args[0], value, load.args[1]}));
  } else {
    Instr store = ir::make(Kind::Store, load.type, {value}, load.imm);
    std::ranges::copy(load.operands(), store.args.begin() + 1);
    emit(store);
  }
}

/// Only inner loops can share a Local, so this is a plain update, and those run in order.
Ref Tracer::update_local(ir::AtomicOp op, Ref element, Operand value, Operand expected) {
  const Id array = elements_[element.id ^ element_flag].load.args[0];
  for (const OpenScope& open : open_) {
    if (open.construct > array && trace_.raw.body[open.construct].is_inner())
      trace_.raw.body[open.construct].imm = ir::inner_in_order;
  }
  const Type type = type_of(element);
  const Id old = value_of(element);
  Id next = op == ir::AtomicOp::Load ? old : value_of(value, type);
  if (const auto reduction = ir::reduction_like({.type = type, .atomic = op}))
    next = emit(ir::make_apply(ir::op_of(*reduction), type, type, {old, next}));
  if (op == ir::AtomicOp::CompareExchange) {
    const Id matches =
        emit(ir::make_apply(Op::Eq, Type::Bool, type, {old, value_of(expected, type)}));
    next = emit(ir::make_apply(Op::Select, type, type, {matches, next, old}));
  }
  assign(element, next);
  return ref_to(old);
}

Ref Tracer::atomic(ir::AtomicOp op, Ref element, Operand value, Operand expected) {
  check_visible(element);
  const Instr load =
      element.id & element_flag ? elements_[element.id ^ element_flag].load : Instr();
  if (load.kind == Kind::Read && load.count() == 2)
    return update_local(op, element, value, expected);
  if (load.kind != Kind::Load) {
    fail(*source_,
         "an atomic acts on an element of a View or a Local, or on a Variable, as in "
         "atomic_add(a(k), v), and not on a Val. `auto t = a(k)` is a copy; `auto& t` is the "
         "element");
  }
  const Id given = value_of(value, load.type);
  Instr instr =
      ir::make(Kind::Atomic, load.type,
               {given, op == ir::AtomicOp::CompareExchange ? value_of(expected, load.type) : given},
               load.imm);
  instr.atomic = op;
  std::ranges::copy(load.operands(), instr.args.begin() + 2);
  return ref_to(emit(instr));
}

}  // namespace sennit::trace
