// A kernel's loops, and their body: one vector's worth of iterations. Uniform control flow becomes
// branches; the rest, masks.
#pragma once

#include <map>
#include <vector>

#include "backend/cpu/codegen/emit_access.hpp"
#include "backend/cpu/codegen/emit_bundle.hpp"
#include "backend/cpu/codegen/emit_check.hpp"
#include "backend/cpu/kernel_abi.hpp"
#include "backend/names.hpp"

namespace sennit::backend::cpu {

/// What every copy of a kernel's body shares.
struct BodyContext {
  BodyContext(const ir::Kernel& source, const CodePlan& planned)
      : kernel(source),
        plan(planned),
        lanes(plan.lanes),
        uses(source.count_uses()),
        nesting(source.body),
        analysis(source, nesting, lanes > 1, plan.row_cuts),
        bundles(bundles_of(source, plan)) {}

  const ir::Kernel& kernel;
  const CodePlan& plan;
  int lanes;
  std::vector<int> uses;
  ir::Nesting nesting;
  ir::Lanes analysis;
  std::map<Id, Bundle> bundles;
  std::vector<ViewArguments> views;
  std::vector<Value*> numbers;
  std::vector<Value*> sizes;
  std::unique_ptr<CheckEmitter> checks;  // null unless it has a check or a `while`
  std::vector<AllocaInst*> running;      // of a scan: a scalar for each reduction
  std::map<Id, AllocaInst*> arrays;
  struct Segment {
    Value* first_index = nullptr;
    std::map<Id, Value*> first_values;  // of the instructions that cut rows
  } segment;
  struct ShortVector {
    Value* mask = nullptr;
    Value* count = nullptr;
  } short_vector;          // if its stores should be made in halves
  bool is_in_run = false;  // of unmasked vectors, each just after the last, as bundles need
};

/// Call before each run of unmasked vectors, with the indices of its first lane.
void prime_bundles(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices);

/// Of its first lane. Its indices must depend on no load and no branch.
Value* address_of_access(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices, Id access);

/// `indices` are those of the first lane, and `mask` is null for every lane. Each accumulator is a
/// variable with a value for each lane; in a scan, they are the shadows.
void emit_body(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices, Value* mask,
               ArrayRef<AllocaInst*> accumulators);

/// For the segment that starts at `indices`: sets the context's `segment`, and returns its length,
/// which is from 1 to `most`. See ir::Lanes::cuts_rows.
Value* begin_segment(Emitter& emit, BodyContext& context, ArrayRef<Value*> indices, Value* most);

/// Adds the KernelFunction for `spec`: loops over a tile, with an unmasked body and a masked tail.
llvm::Function* emit_kernel(llvm::Module& module, const CodeSpec& spec);

}  // namespace sennit::backend::cpu
