#pragma once

#include "ir/kernel.hpp"

namespace sennit::trace {

/// Makes every assignment to the accumulator of a Min or a Max go through that operation. Else
/// `m = max(x, m)` would let a NaN wipe out what its lane had seen, and then be ignored itself.
ir::Kernel guard_extremes(const ir::Kernel& kernel);

}  // namespace sennit::trace
