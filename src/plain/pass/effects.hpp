// What an instruction of host code may do while loops are pending.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Instructions.h>

namespace sennit::plain {

struct Effects {
  /// Loops are pending on whole blocks of the heap, so one address stands for an access.
  struct Access {
    llvm::Value* address;
    bool writes;
    bool is_string = false;  // its first word is another address to check
  };

  llvm::SmallVector<Access, 2> accesses;
  bool needs_flush = false;  // it synchronises with other threads, or leaves our code
  bool may_leave = false;    // it calls code that may or may not be ours
  bool may_defer = false;    // more may be pending after it

  [[nodiscard]] bool needs_guard() const { return !accesses.empty() || needs_flush || may_leave; }
};

/// Takes each function of the module to defer loops.
Effects effects_of(llvm::Instruction& instr, const llvm::TargetLibraryInfo& libraries);

/// Whether it is defined here, and gets guards. Kokkos's own loops get none, and so keep their
/// speed.
bool is_guarded(const llvm::Function& function);

/// One of Kokkos's that its library calls back, in a call that is itself harmless.
bool is_called_by_kokkos(const llvm::Function& function);

}  // namespace sennit::plain
