// Loads, stores and atomics: of arrays, of locals, of a team's scratch, and of accumulators.
#pragma once

#include "plain/lift/pointers.hpp"
#include "plain/lift/translation.hpp"

namespace sennit::plain {

/// For a loop of Sennit's own, whose reducers are known and whose arrays are Views.
class OwnViews {
 public:
  virtual ~OwnViews() = default;
  /// A Load of what is neither a local nor an accumulator.
  virtual Instr element_of(const Target& target, Type type) = 0;

  std::span<const ir::Reduction> reductions;
  std::span<const std::int64_t> offsets;  // of each, in the accumulator
};

class Accesses {
 public:
  /// Declares the accumulators, and then the local arrays.
  Accesses(ir::Kernel& raw, llvm::Function& body, const Loop& loop, Uniforms& uniforms,
           Values& values, Pointers& pointers, OwnViews* own = nullptr);

  /// False if `instr` is no access.
  bool translate(llvm::Instruction& instr);

  [[nodiscard]] const std::vector<ViewSource>& views() const { return views_; }
  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }

 private:
  void find_parts(llvm::Function& body);
  void declare_local(llvm::Value* root, Type type);
  /// Null unless `root` is a local, or in the scratch. All of the scratch is one local.
  llvm::Value* local_of(llvm::Value* root);
  int view_of(const Target& target, Type type);
  /// A Load, or a Read, of that element.
  Instr element_of(const Target& target, Type type);
  void each_target(llvm::Value* pointer, detail::FunctionRef<void(const Target&)> use);
  Id load(llvm::LoadInst& instr);
  void store(llvm::StoreInst& instr);
  Id atomic(llvm::Instruction& instr, ir::AtomicOp op, Id value, Id expected = ir::none);
  Id update(llvm::AtomicRMWInst& instr);
  void check_order(llvm::Instruction& instr) const;

  ir::Kernel& raw_;
  ir::Builder out_{raw_};
  llvm::Function& body_;
  const Loop& loop_;
  Uniforms& uniforms_;
  Values& values_;
  Pointers& pointers_;
  OwnViews* own_;
  std::vector<ViewSource> views_;
  std::vector<Part> parts_;
  llvm::DenseMap<const llvm::Value*, Id> locals_;
};

}  // namespace sennit::plain
