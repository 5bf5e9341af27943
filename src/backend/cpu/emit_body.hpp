// One vector's worth of iterations. Uniform control flow becomes branches; the rest, masks.
#pragma once

#include <vector>

#include "backend/cpu/emit_access.hpp"
#include "backend/cpu/emitter.hpp"
#include "ir/lanes.hpp"

namespace sennit::backend::cpu {

/// What every copy of a kernel's body shares.
struct BodyContext {
  BodyContext(const ir::Kernel& source, int width)
      : kernel(source), lanes(width), nesting(source.body), analysis(source, nesting, width > 1) {}

  const ir::Kernel& kernel;
  int lanes;
  ir::Nesting nesting;
  ir::Lanes analysis;
  std::vector<ViewArguments> views;
  std::vector<Value*> numbers;
};

/// `indices` are those of the first lane, and `mask` is null for every lane. Each accumulator is a
/// variable with a value for each lane.
void emit_body(Emitter& emit, const BodyContext& context, llvm::ArrayRef<Value*> indices,
               Value* mask, llvm::ArrayRef<llvm::AllocaInst*> accumulators);

}  // namespace sennit::backend::cpu
