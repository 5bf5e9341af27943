#pragma once

#include <span>

#include "trace/reducers/check_accumulators.hpp"

namespace sennit::trace {

/// Makes a raw trace's reductions keep the NaNs, and break the ties, that the serial loop would.
/// To break a tie by the order of iterations, it adds an accumulator for each dimension, after the
/// others. Nothing reads their results.
ir::Kernel amend_reductions(const ir::Kernel& raw, std::span<const Amendments> loops,
                            const Source& source);

}  // namespace sennit::trace
