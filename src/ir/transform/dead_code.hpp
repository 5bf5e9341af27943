#pragma once

#include "ir/kernel.hpp"

namespace sennit::ir {

/// Removes the stores and accumulators marked in `dropped` (by instruction; may be empty), then
/// all that no remaining store or accumulator needs. Views, numbers and reductions keep their
/// places.
void remove_dead_code(Kernel& kernel, const std::vector<bool>& dropped = {});

/// Takes out of `dropped` the checks that may guard what is left. It leaves those of indices
/// made from an accumulator, since no caller can use a part of a body that needs such an index.
void keep_needed_checks(const Kernel& kernel, std::vector<bool>& dropped);

/// The instructions that `remove_dead_code` would keep.
std::vector<bool> find_live(const Kernel& kernel, const std::vector<bool>& dropped);

}  // namespace sennit::ir
