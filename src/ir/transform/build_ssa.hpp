#pragma once

#include "ir/kernel.hpp"

namespace sennit::ir {

/// In a raw trace every value is a register that Assign may overwrite, and a Cast to the same type
/// is a copy. The result is proper IR: only registers assigned inside a deeper construct become
/// Vars, and a body that returns early is wrapped in a Block.
Kernel build_ssa(const Kernel& raw);

}  // namespace sennit::ir
