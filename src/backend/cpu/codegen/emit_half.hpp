// Conversions of 16-bit floats, which generated code holds as integers. LLVM's own types for them
// would go lane by lane, or be free to skip a rounding.
#pragma once

#include "backend/cpu/codegen/emitter.hpp"

namespace sennit::backend::cpu {

/// To F32.
Value* emit_widening(Emitter& emit, Value* bits, ir::Type half);
/// From F32 or F64.
Value* emit_narrowing(Emitter& emit, Value* value, ir::Type half);

}  // namespace sennit::backend::cpu
