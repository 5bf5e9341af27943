// What sennit-c++ adds to Clang.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>

#include <string>

namespace sennit::plain {

/// Before optimisation: embeds each loop's body as bitcode, in a Site.
void extract_bodies(llvm::Module& module);
/// Makes the `bodies` of a module of their own flat and simple, with few kinds of instruction.
void simplify_bodies(llvm::Module& module, llvm::ArrayRef<llvm::Function*> bodies);
/// Among the copies of bodies: makes Sennit's own Views name their elements by a marker call.
void mark_own_views(llvm::Module& module);
/// Before optimisation: offers Kokkos's copies, zero-fills and labels to Sennit, and marks the
/// atomics by which it counts references.
void hook_kokkos(llvm::Module& module);
/// After optimisation: makes host code run the pending loops before it could see their effects.
void guard_host_code(llvm::Module& module, llvm::FunctionAnalysisManager& analyses);

/// Kokkos's own sources are left as Clang compiles them.
bool is_part_of_kokkos(const llvm::Module& module);
/// Inlines all that `function` calls, as far as that is defined here and not recursive.
void flatten(llvm::Function& function);

/// On an atomic, a fence or a call that serves only a reference count.
inline constexpr const char* counts_references = "sennit.counts_references";

}  // namespace sennit::plain
