#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::cpu {

/// Only a parallel loop is compiled. A zero-fill is a memset, and Scalar arithmetic is evaluated on
/// the calling thread between kernels.
std::unique_ptr<Executable> prepare(const passes::Launch& launch, const passes::Schedule& schedule);

}  // namespace sennit::backend::cpu
