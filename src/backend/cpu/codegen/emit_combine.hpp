// Combining the partial results of a kernel's reductions.
#pragma once

#include <vector>

#include "backend/cpu/codegen/emitter.hpp"

namespace sennit::backend::cpu {

/// One for each reduction: all scalars, or all vectors of one length.
using Partials = std::vector<Value*>;

void emit_combine(Emitter& emit, const ir::Kernel& kernel, Partials& earlier,
                  const Partials& later);

/// The total of a block, from its virtual lanes in order.
Partials emit_block_total(Emitter& emit, const ir::Kernel& kernel, std::vector<Partials> vectors);

/// For each lane, `carry` combined with the lanes before it. Leaves `carry` combined with them all.
Value* emit_prefix(Emitter& emit, ir::Reduction reduction, Value* given, AllocaInst* carry);

/// Adds the JoinFunction.
llvm::Function* emit_join(llvm::Module& module, const ir::Kernel& kernel);

}  // namespace sennit::backend::cpu
