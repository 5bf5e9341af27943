#pragma once

#include "backend/cpu/codegen/emitter.hpp"

namespace sennit::backend::cpu {

/// As ir::evaluate, on scalars or on vectors of one length.
Value* emit_operation(Emitter& emit, Op op, ir::Type type, ArrayRef<Value*> operands);

/// An Apply, of either kind.
Value* emit_apply(Emitter& emit, const Instr& instr, ArrayRef<Value*> operands);

}  // namespace sennit::backend::cpu
