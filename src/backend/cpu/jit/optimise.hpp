#pragma once

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace sennit::backend::cpu {

/// A short list of LLVM's passes: the code is already vectorised, and compile time is felt.
void optimise(llvm::Function& function, llvm::TargetMachine& machine);

}  // namespace sennit::backend::cpu
