#include "plain/own/elements.hpp"

#include <llvm/IR/Constants.h>

#include "ir/rewriter.hpp"
#include "plain/lift/untranslatable.hpp"

namespace sennit::plain {
namespace {

// The arguments of detail::sennit_element.
constexpr unsigned storage_argument = 0, offset_argument = 1, bytes_argument = 2, type_argument = 3,
                   first_extent = 4;

std::int64_t constant_argument(const llvm::CallInst& marker, unsigned k) {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(marker.getArgOperand(k));
  if (!constant) refuse("it chooses a View by data");
  return constant->getSExtValue();
}

Id with_type(ir::Builder& out, Id value, Type type) {
  const bool has_float = ir::is_float(type) || ir::is_float(out[value].type);
  return has_float ? emit_bitcast(out, value, type) : out.cast(type, value);
}

/// Whether it does the same to the bits, whichever of the two types it has.
bool ignores_type(const Instr& atomic, Type stored) {
  using enum ir::AtomicOp;
  if (atomic.atomic == Exchange || atomic.atomic == CompareExchange || atomic.atomic == Load)
    return true;
  return atomic.atomic != Min && atomic.atomic != Max && ir::is_integer(atomic.type) &&
         ir::is_integer(stored);
}

}  // namespace

ir::Layout Field::layout(std::span<const Bits> values) const {
  ir::Layout result{.offset = static_cast<std::int64_t>(values[offset]), .type = type};
  const std::int64_t size = ir::size_of(type);
  for (; result.rank < std::ssize(extents); ++result.rank) {
    result.extents[result.rank] = static_cast<std::int64_t>(values[extents[result.rank]]);
    result.strides[result.rank] =
        static_cast<std::int64_t>(values[strides[result.rank]]) * (element_bytes / size);
  }
  if (is_array) {
    result.extents[result.rank] = (element_bytes - first_byte) / size;
    result.strides[result.rank++] = 1;
  }
  if (result.size() > 0) result.offset += first_byte;
  return result;
}

Instr Elements::element_of(const Target& target, Type type) {
  if (!is_element(target.root))
    refuse("it stores to memory that is not a View's, or indexes such memory by data");
  const auto& marker = *llvm::cast<llvm::CallInst>(target.root);
  const unsigned rank = (marker.arg_size() - first_extent) / 3;
  const auto slot = [&](unsigned k) {
    if (!uniforms_.contains(marker.getArgOperand(k))) refuse("it chooses a View by data");
    return uniforms_.slot_of(marker.getArgOperand(k));
  };
  const std::int64_t stored = constant_argument(marker, type_argument);  // negative for a struct
  const bool is_array = !target.offset.terms.empty();
  Field field{.storage = slot(storage_argument),
              .offset = slot(offset_argument),
              .element_bytes = constant_argument(marker, bytes_argument),
              .first_byte = is_array ? 0 : target.offset.constant,
              .is_array = is_array,
              .type = stored < 0 ? type : static_cast<Type>(stored)};

  const int size = ir::size_of(type);
  const auto stays_inside = [&](const Offset::Term& term) {
    return stored < 0 && term.scale % size == 0 && std::abs(term.scale) < field.element_bytes &&
           term.source;
  };
  if (target.offset.constant < 0 || target.offset.constant + size > field.element_bytes ||
      !llvm::all_of(target.offset.terms, stays_inside))
    refuse("it indexes the address of an element");
  if (size != ir::size_of(field.type) || field.element_bytes % size != 0 ||
      target.offset.constant % size != 0)
    refuse("it uses an element as a number of another size");

  Instr load = ir::make(Kind::Load, type);
  for (unsigned d = 0; d < rank; ++d) {
    field.extents.push_back(slot(first_extent + d));
    field.strides.push_back(slot(first_extent + rank + d));
    load.args[d] = values_.wide(marker.getArgOperand(first_extent + 2 * rank + d));
  }
  if (is_array) load.args[rank] = pointers_.index_of(target.offset, size);
  load.imm = std::ranges::find(fields_, field) - fields_.begin();
  if (load.imm == fields_.size()) {
    raw_.views.push_back({.type = field.type, .rank = static_cast<std::uint8_t>(load.count())});
    fields_.push_back(std::move(field));
  }
  return load;
}

ir::Kernel with_stored_types(const ir::Kernel& raw) {
  ir::Rewriter out(raw);
  return out.run([&](Id /*id*/, Instr instr) {
    if (!ir::is_access(instr.kind)) return out.add(instr);
    const Type stored = raw.views[instr.imm].type;
    if (instr.kind != Kind::Load) instr.type = out[instr.args[0]].type;
    if (instr.type == stored) return out.add(instr);
    if (instr.kind == Kind::Atomic && !ignores_type(instr, stored))
      refuse("it has an atomic on an element of another type");
    const Type used = std::exchange(instr.type, stored);
    const int values = instr.kind == Kind::Atomic ? 2 : instr.kind == Kind::Store ? 1 : 0;
    for (int k = 0; k < values; ++k) instr.args[k] = with_type(out, instr.args[k], stored);
    const Id access = out.add(instr);
    return instr.kind == Kind::Store ? access : with_type(out, access, used);
  });
}

}  // namespace sennit::plain
