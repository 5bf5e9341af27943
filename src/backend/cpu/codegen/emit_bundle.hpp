// See Bundled. These serve only vectors with every lane on.
#pragma once

#include <map>
#include <vector>

#include "backend/cpu/codegen/emitter.hpp"
#include "backend/cpu/plan/code_plan.hpp"

namespace sennit::backend::cpu {

/// In each, `address` is that of the leader's first lane, and `values` is by instruction.
class Bundle {
 public:
  Bundle(const ir::Kernel& kernel, const CodePlan& plan, Id leader);

  /// Whether what the vector before loaded is still good, so that each element is loaded once.
  [[nodiscard]] bool is_carried() const { return members_.front().stride == 1; }
  /// Before a run of vectors, for the first of them.
  void prime(Emitter& emit, Value* address);
  void load(Emitter& emit, Value* address, std::vector<Value*>& values) const;
  /// `values` holds what each member stores.
  void store(Emitter& emit, Value* address, const std::vector<Value*>& values) const;

 private:
  [[nodiscard]] Value* vector_at(Emitter& emit, Value* address, int offset) const;

  std::vector<Bundled> members_;  // by offset
  ir::Type type_;
  int lanes_;
  bool streams_;
  AllocaInst* carry_ = nullptr;
};

/// By leader.
std::map<Id, Bundle> bundles_of(const ir::Kernel& kernel, const CodePlan& plan);

}  // namespace sennit::backend::cpu
