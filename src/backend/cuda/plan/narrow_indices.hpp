// A GPU's registers have 32 bits, so arithmetic on an i64 takes twice the instructions or more.
#pragma once

#include <vector>

#include "backend/names.hpp"

namespace sennit::backend::cuda {

/// By instruction: whether it is an Index, or arithmetic on i64s, that gives the same on i32s.
/// `kernel` takes the launch's arguments.
std::vector<bool> find_narrow(const KernelStep& launch, const ir::Kernel& kernel);

/// Whether an i32 holds the distance between any two elements.
bool has_narrow_offsets(const ir::Layout& layout);

}  // namespace sennit::backend::cuda
