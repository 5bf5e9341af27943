// LLVM's arithmetic, as Sennit's. Integers are signed there, and addresses are I64.
#pragma once

#include <llvm/IR/InstrTypes.h>

#include "ir/builder.hpp"
#include "plain/lift/host_program.hpp"
#include "sennit/detail/function_ref.hpp"

namespace sennit::plain {

/// These three throw Untranslatable.
Type type_of(const llvm::Type* type);
Id emit_constant(ir::Builder& out, const llvm::Constant& constant);
Id emit_operation(ir::Builder& out, const llvm::Instruction& instr,
                  detail::FunctionRef<Id(llvm::Value*)> id_of);

/// Whether its result depends on nothing but its operands.
bool is_operation(const llvm::Instruction& instr);

/// Whether it is the address of an element of one of Sennit's own Views.
bool is_element(const llvm::Value* value);

/// Of integers, whatever their signs.
Op comparison_of(llvm::CmpInst::Predicate predicate);
/// In a raw trace, a later Assign may change any value that is not copied.
inline Id copy_of(ir::Builder& out, Id value) {
  return out.add(ir::make_apply(Op::Cast, out[value].type, out[value].type, {value}));
}
Type unsigned_type(Type type);
Id emit_bitcast(ir::Builder& out, Id value, Type to);

}  // namespace sennit::plain
