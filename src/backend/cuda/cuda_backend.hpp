#pragma once

#include "backend/backend.hpp"

namespace sennit::backend::cuda {

const Backend& cuda_backend();

/// Where kernels are timed, each is launched alone and waited for.
std::vector<Part> prepare_on_gpu(std::span<const Step> steps, const Schedule& schedule,
                                 Meters* meters);

}  // namespace sennit::backend::cuda
