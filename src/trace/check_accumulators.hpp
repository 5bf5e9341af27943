#pragma once

#include "ir/kernel.hpp"
#include "support/error.hpp"

namespace sennit::trace {

/// Throws if the body plainly changes an accumulator by something other than its reducer's
/// operation: `sum = x(i)`, or `m = min(m, x(i))` under Max. Subtler cases pass.
void check_accumulators(const ir::Kernel& kernel, const Source& source);

}  // namespace sennit::trace
