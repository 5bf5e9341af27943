// Run-time checks. A failure reports itself and leaves the kernel, so the usual path has only a
// branch that is never taken.
#pragma once

#include "backend/cpu/codegen/emitter.hpp"
#include "backend/cpu/plan/code_plan.hpp"

namespace sennit::backend::cpu {

/// One for each kernel that may stop.
class CheckEmitter {
 public:
  /// `slot` points to the launch's FailureSlot.
  CheckEmitter(Emitter& emit, Value* slot);

  /// The lanes that are being run.
  struct Where {
    ArrayRef<Value*> indices;  // of the first lane
    bool rises;                // whether the last of those differs between lanes
    int lanes;
    Value* mask;  // null for every lane
  };

  /// `bad` and `values` are scalars or vectors.
  void fail_if(Value* bad, ir::Bits check, ArrayRef<Value*> values, const Where& where);

  struct Index {
    Value* first;  // of the first lane; unused if it is varying
    Value* all;    // of every lane; a scalar if it is uniform
    Spread spread;
  };
  struct Subscripted {
    Value* index;     // in the form of Index::all
    Value* was_near;  // false only if no lane counted from the end
  };
  /// An InBounds or a Subscript. `extent` is a scalar or a vector.
  Subscripted check_index(const Instr& instr, const Index& index, Value* extent,
                          const Where& where);

  /// In a loop that may never end: now and then, asks whether to stop.
  void poll();

  /// The cheapest test that is true if any lane is negative or too large.
  Value* may_be_outside(const Index& index, Value* extent, const Where& where);

 private:
  Emitter& emit_;
  Value* slot_;
  AllocaInst* record_;
  AllocaInst* countdown_;
  BasicBlock* report_;
  BasicBlock* leave_;
};

/// The checks in a For loop that its first and last passes can stand for: those of an index that
/// is the same in every pass, or moves with the counter. Empty if it holds another loop.
struct HoistedCheck {
  Id check;
  int direction;  // -1, 0 or 1
};
std::vector<HoistedCheck> find_hoisted_checks(Id loop, const ir::Kernel& kernel,
                                              const ir::Nesting& nesting, const ir::Lanes& lanes);

/// The other checks in a straight scalar loop that one vector can make for several passes: those of
/// an index that each pass loads from the next element of a read-only view.
struct BatchedCheck {
  Id check;
  Id load;
};
std::vector<BatchedCheck> find_batched_checks(Id loop, std::span<const HoistedCheck> hoisted,
                                              const ir::Kernel& kernel, const CodePlan& plan,
                                              const ir::Nesting& nesting, const ir::Lanes& lanes);

}  // namespace sennit::backend::cpu
