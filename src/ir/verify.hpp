#pragma once

#include "ir/kernel.hpp"

namespace sennit::ir {

/// Throws an internal error unless the kernel is well nested, well scoped and well typed.
void verify(const Kernel& kernel);

}  // namespace sennit::ir
