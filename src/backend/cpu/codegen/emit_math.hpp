#pragma once

#include "backend/cpu/codegen/emitter.hpp"

namespace sennit::backend::cpu {

/// A maths function, with the bits that ir::call_math gives.
Value* emit_math(Emitter& emit, ir::Op op, ir::Type type, ArrayRef<Value*> operands);

}  // namespace sennit::backend::cpu
