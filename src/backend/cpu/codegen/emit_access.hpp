// Loads, stores and atomics: scalar, contiguous, reversed or gathered, with or without a mask.
#pragma once

#include "backend/cpu/codegen/emitter.hpp"
#include "backend/cpu/plan/code_plan.hpp"

namespace sennit::backend::cpu {

struct ViewArguments {
  ir::ViewParam param;
  Value* base = nullptr;
  llvm::SmallVector<Value*, ir::max_rank> strides;
  Value* constant = nullptr;  // of a Scalar that the kernel only reads, loaded once
  ViewPlan plan;
};

struct Place {
  const ViewArguments& view;
  Spread spread;
  /// Vectors where the spread is varying and the stride unknown; otherwise those of the first lane.
  llvm::SmallVector<Value*, ir::max_rank> indices;
  int lanes;
  Value* mask;     // null for every lane
  int stride = 0;  // if it is varying, but known to be this many elements from lane to lane
};

/// A vector of addresses if the place is varying, with no known stride; else that of the lowest
/// lane.
Value* emit_address(Emitter& emit, const Place& place);

/// The address of one lane of a varying place. `pick` gives that lane of a vector of indices, or
/// null, and then so does this.
Value* emit_lane_address(Emitter& emit, const Place& place,
                         llvm::function_ref<Value*(Value*)> pick);

/// A scalar if the place is uniform, else a vector. Lanes that are off read zero.
Value* emit_load(Emitter& emit, const Place& place);

/// `value` is a scalar if the place is uniform, else a vector.
void emit_store(Emitter& emit, const Place& place, Value* value);

/// Stores the first `count` lanes of `value`, which are fewer than all, to a rising place.
void emit_short_store(Emitter& emit, const Place& place, Value* value, Value* count);

/// Asks for the cache line some way beyond a place that has one address.
void emit_prefetch(Emitter& emit, const Place& place, int elements_ahead);

/// Lane by lane, so that lanes may collide. `place` is varying unless it has one lane, and `value`
/// and `expected` have as many lanes. Gives what each found.
Value* emit_atomic(Emitter& emit, const Instr& instr, const Place& place, Value* value,
                   Value* expected, bool is_used);

}  // namespace sennit::backend::cpu
