#pragma once

#include "backend/cpu/codegen/emit_access.hpp"

namespace sennit::backend::cpu {

/// Lane by lane, so that lanes may collide. `place` is varying unless it has one lane, and `value`
/// and `expected` have as many lanes. Gives what each found.
Value* emit_atomic(Emitter& emit, const ir::Instr& instr, const Place& place, Value* value,
                   Value* expected, bool is_used);

}  // namespace sennit::backend::cpu
