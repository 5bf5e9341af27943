// Copies a kernel's body and renumbers it, so that a pass states only what it changes.
#pragma once

#include <utility>

#include "ir/builder.hpp"

namespace sennit::ir {

/// Calls `visit(old id, instruction with its operands renamed)` on each instruction in order.
/// `visit` adds whatever stands in its place, and returns the new name of its value, which goes
/// into `renamed`. It may return `none` for an instruction whose users it will also replace.
template <class Visit>
void rewrite(std::span<const Instr> body, std::span<Id> renamed, const Visit& visit) {
  for (Id id = 0; id < std::ssize(body); ++id) {
    Instr instr = body[id];
    for (Id& arg : instr.operands()) arg = renamed[arg];
    renamed[id] = visit(id, instr);
  }
}

/// Rewrites a whole kernel. As a Builder, it appends to the new body.
class Rewriter : public Builder {
 public:
  /// `old` must outlive this. The new kernel starts as a copy of it, with an empty body.
  explicit Rewriter(const Kernel& old)
      : Builder(result_), old_(old), result_(old), renamed_(old.body.size(), none) {
    result_.body.clear();
  }
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;

  /// See `rewrite`. Call it once.
  template <class Visit>
  Kernel run(const Visit& visit) {
    rewrite(old_.body, renamed_, visit);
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
