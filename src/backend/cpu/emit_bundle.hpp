// See ir::Bundled. These serve only vectors with every lane on.
#pragma once

#include <map>
#include <vector>

#include "backend/cpu/emitter.hpp"
#include "ir/kernel.hpp"

namespace sennit::backend::cpu {

/// In each, `address` is that of the leader's first lane, and `values` is by instruction.
class Bundle {
 public:
  Bundle(const ir::Kernel& kernel, ir::Id leader, int lanes);

  [[nodiscard]] bool is_carried() const { return members_.front().carried; }
  /// Before a run of vectors, for the first of them.
  void prime(Emitter& emit, Value* address);
  void load(Emitter& emit, Value* address, std::vector<Value*>& values) const;
  /// `values` holds what each member stores.
  void store(Emitter& emit, Value* address, const std::vector<Value*>& values) const;

 private:
  [[nodiscard]] Value* vector_at(Emitter& emit, Value* address, int offset) const;

  std::vector<ir::Bundled> members_;  // by offset
  ir::Type type_;
  int lanes_;
  llvm::AllocaInst* carry_ = nullptr;
};

/// By leader.
std::map<ir::Id, Bundle> bundles_of(const ir::Kernel& kernel, int lanes);

}  // namespace sennit::backend::cpu
