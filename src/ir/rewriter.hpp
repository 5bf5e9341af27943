// Copies a kernel's body and renumbers it, so that a pass states only what it changes.
#pragma once

#include <utility>

#include "ir/builder.hpp"

namespace sennit::ir {

/// As a Builder, it appends to the new body.
class Rewriter : public Builder {
 public:
  /// `old` must outlive this. The new kernel starts as a copy of it, with an empty body.
  explicit Rewriter(const Kernel& old)
      : Builder(result_), old_(old), result_(old), renamed_(old.body.size(), none) {
    result_.body.clear();
  }
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  ~Rewriter() = default;

  /// Calls `visit(old id, instruction with its operands renamed)` on each instruction in order.
  /// `visit` adds whatever stands in its place, and returns the new name of its value. It may
  /// return `none` for an instruction whose users it will also replace.
  template <class Visit>
  Kernel run(const Visit& visit) {
    for (Id id = 0; id < old_.size(); ++id) renamed_[id] = visit(id, renamed(old_.body[id]));
    return std::move(result_);
  }

  /// Of an old instruction that has been visited.
  [[nodiscard]] Id renamed(Id id) const { return renamed_[id]; }
  [[nodiscard]] Instr renamed(Instr instr) const {
    for (Id& arg : instr.operands()) arg = renamed_[arg];
    return instr;
  }
  [[nodiscard]] Kernel& kernel() { return result_; }

 private:
  const Kernel& old_;
  Kernel result_;
  std::vector<Id> renamed_;
};

}  // namespace sennit::ir
