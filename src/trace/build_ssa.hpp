#pragma once

#include "ir/kernel.hpp"

namespace sennit::trace {

/// In a raw trace every value is a register that Assign may overwrite, and a Cast to the same type
/// is a copy. The result is proper IR: only registers assigned inside a deeper construct become
/// Vars, and a body that returns early is wrapped in a Block.
ir::Kernel build_ssa(const ir::Kernel& raw);

}  // namespace sennit::trace
