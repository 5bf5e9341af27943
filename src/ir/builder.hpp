// Appending instructions to a kernel.
#pragma once

#include "ir/kernel.hpp"

namespace sennit::ir {

class Builder {
 public:
  explicit Builder(Kernel& kernel) : kernel_(kernel) {}

  Id add(const Instr& instr) { return kernel_.add(instr); }
  [[nodiscard]] const Instr& operator[](Id id) const { return kernel_.body[id]; }

  Id constant(Type type, Bits bits) { return add(make(Kind::Const, type, {}, bits)); }
  Id integer(std::int64_t value) { return constant(Type::I64, to_bits(value)); }
  Id index(int dimension) { return add(make(Kind::Index, Type::I64, {}, dimension)); }
  /// Works in the type of the last operand.
  Id apply(Op op, std::initializer_list<Id> operands) {
    const Type type = (*this)[*std::rbegin(operands)].type;
    return add(make_apply(op, is_comparison(op) ? Type::Bool : type, type, operands));
  }
  Id cast(Type to, Id value) {
    const Type from = (*this)[value].type;
    return from == to ? value : add(make_apply(Op::Cast, to, from, {value}));
  }

  Id variable(Id first_value) {
    return add(make(Kind::Var, (*this)[first_value].type, {first_value}));
  }
  Id read(Id variable) { return add(make(Kind::Read, (*this)[variable].type, {variable})); }
  Id assign(Id variable, Id value) {
    return add(make(Kind::Assign, (*this)[variable].type, {variable, value}));
  }

  Id load(Bits view, std::span<const Id> indices) { return access(Kind::Load, view, {}, indices); }
  Id store(Bits view, std::span<const Id> indices, Id value) {
    return access(Kind::Store, view, {value}, indices);
  }
  Id atomic(AtomicOp op, Bits view, std::span<const Id> indices, Id value) {
    const Id id = access(Kind::Atomic, view, {value, value}, indices);
    kernel_.body[id].atomic = op;
    return id;
  }

 private:
  Id access(Kind kind, Bits view, std::initializer_list<Id> values, std::span<const Id> indices) {
    Instr instr = make(kind, kernel_.views[view].type, values, view);
    std::ranges::copy(indices, instr.args.begin() + values.size());
    return add(instr);
  }

  Kernel& kernel_;
};

}  // namespace sennit::ir
