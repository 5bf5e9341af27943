// An iteration's own array. Each lane may have one, interleaved, or the lanes may share one.
#pragma once

#include "backend/cpu/codegen/emit_access.hpp"

namespace sennit::backend::cpu {

class LocalArray {
 public:
  /// `copies` is 1, or the number of lanes. `memory` is null until first made.
  LocalArray(Emitter& emit, const ir::Instr& declaration, int copies, llvm::AllocaInst*& memory);

  struct Index {
    Value* value;  // a vector if it is varying
    ir::Spread spread;
    bool in_bounds;  // for every lane, on or off
  };

  void clear();
  /// A scalar if the array is shared and the index uniform, else a vector of `lanes`.
  Value* read(Index index, int lanes, Value* mask);
  void assign(Index index, Value* value, Value* mask);

 private:
  Place place_of(Index index, int lanes, Value* mask);

  Emitter& emit_;
  std::uint64_t length_;
  int copies_;
  ViewArguments view_;
};

}  // namespace sennit::backend::cpu
