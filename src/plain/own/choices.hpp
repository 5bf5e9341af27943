#pragma once

#include <llvm/IR/Function.h>

namespace sennit::plain {

/// Where branches choose between elements, as in `c ? x(i) : y(i)` or `std::max`, names each of
/// them again after the branches have met, and selects one. Uniform values must be in the entry
/// block.
void select_elements(llvm::Function& body);

}  // namespace sennit::plain
