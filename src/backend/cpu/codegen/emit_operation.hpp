#pragma once

#include "backend/cpu/codegen/emitter.hpp"
#include "ir/kernel.hpp"

namespace sennit::backend::cpu {

/// As ir::evaluate, on scalars or on vectors of one length.
Value* emit_operation(Emitter& emit, ir::Op op, ir::Type type, llvm::ArrayRef<Value*> operands);

/// An Apply, of either kind.
Value* emit_apply(Emitter& emit, const ir::Instr& instr, llvm::ArrayRef<Value*> operands);

/// As ir::convert.
Value* emit_conversion(Emitter& emit, Value* value, ir::Type from, ir::Type to);

}  // namespace sennit::backend::cpu
