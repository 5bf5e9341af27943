// An iteration's own array. Each lane may have one, interleaved, or the lanes may share one.
#pragma once

#include "backend/cpu/codegen/emit_access.hpp"
#include "support/memory.hpp"

namespace sennit::backend::cpu {

class LocalArray {
 public:
  /// `copies` is 1, or the number of lanes. `memory` is null until first made.
  LocalArray(Emitter& emit, const Instr& declaration, int copies, AllocaInst*& memory)
      : emit_(emit), length_(declaration.imm), copies_(copies) {
    if (!memory) {
      memory =
          emit.variable(llvm::ArrayType::get(emit.stored_type(declaration.type), length_ * copies));
      memory->setAlignment(llvm::Align(cache_line_bytes));
    }
    view_ = {
        {.type = declaration.type, .rank = 1, .unit_stride = true}, memory, {emit.getInt64(1)}};
  }

  struct Index {
    Value* value;  // a vector if it is varying
    Spread spread;
    bool in_bounds;  // for every lane, on or off
  };

  void clear() {
    emit_.CreateMemSet(view_.base, emit_.getInt8(0),
                       length_ * copies_ * ir::size_of(view_.param.type),
                       llvm::Align(cache_line_bytes));
  }

  /// A scalar if the array is shared and the index uniform, else a vector of `lanes`.
  Value* read(Index index, int lanes, Value* mask) {
    return emit_load(emit_, place_of(index, lanes, mask));
  }

  void assign(Index index, Value* value, Value* mask) {
    const int lanes = Emitter::lanes_of(value);
    Place place = place_of(index, lanes, mask);
    if (place.spread == Spread::Uniform) {
      place.mask = mask;
      if (lanes > 1) place.spread = Spread::Varying;
    } else if (mask && !place.mask) {
      value = emit_.CreateSelect(mask, value, emit_load(emit_, place));
    }
    emit_store(emit_, place, value);
  }

 private:
  /// It has no mask if every lane's element may be touched, which lets LLVM keep the array in
  /// registers.
  Place place_of(Index index, int lanes, Value* mask) {
    Value* at = index.value;
    if (index.spread == Spread::Uniform) {
      at = emit_.umin(at, emit_.getInt64(length_ - 1));
      return {view_,
              copies_ > 1 ? Spread::Rising : Spread::Uniform,
              {emit_.CreateMul(at, emit_.getInt64(copies_))},
              lanes,
              nullptr};
    }
    if (copies_ == 1) return {view_, index.spread, {at}, lanes, index.in_bounds ? nullptr : mask};
    at = emit_.CreateAdd(emit_.CreateMul(at, emit_.splat(emit_.getInt64(copies_), lanes)),
                         emit_.CreateStepVector(at->getType()));
    return {view_, Spread::Varying, {at}, lanes, mask};
  }

  Emitter& emit_;
  std::uint64_t length_;
  int copies_;
  ViewArguments view_;
};

}  // namespace sennit::backend::cpu
