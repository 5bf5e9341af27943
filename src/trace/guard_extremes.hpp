#pragma once

#include <optional>

#include "ir/kernel.hpp"

namespace sennit::trace {

/// Its operation, if it is a Min or a Max.
std::optional<ir::Op> extreme_of(ir::Reduction reduction);

/// Makes every assignment to the accumulator of a Min or a Max go through that operation. Else
/// `m = max(x, m)` would let a NaN wipe out what its lane had seen, and then be ignored itself.
/// A nested reduction's array has the operation as its `op`, until this clears it. A scan runs in
/// order, so its own accumulators are left alone.
ir::Kernel guard_extremes(const ir::Kernel& kernel);

}  // namespace sennit::trace
