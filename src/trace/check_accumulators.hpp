#pragma once

#include <optional>

#include "ir/kernel.hpp"
#include "support/error.hpp"

namespace sennit::trace {

/// Throws if the body plainly changes an accumulator by something other than its reducer's
/// operation: `sum = x(i)`, or `m = min(m, x(i))` under Max. Subtler cases pass.
void check_accumulators(const ir::Kernel& kernel, const Source& source);

/// The reduction that that would complain of.
std::optional<ir::Reduction> misused_accumulator(const ir::Kernel& kernel);

/// Throws if a raw trace uses an accumulator and never assigns to it: it has updated a copy.
void check_accumulators_assigned(const ir::Kernel& raw, const Source& source);

}  // namespace sennit::trace
