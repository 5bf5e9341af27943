#pragma once

#include "backend/cpu/kernel_abi.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace sennit::backend::cpu {

/// Adds the KernelFunction for `spec`: loops over a tile, with an unmasked body and a masked tail.
llvm::Function* emit_kernel(llvm::Module& module, const CodeSpec& spec);

}  // namespace sennit::backend::cpu
