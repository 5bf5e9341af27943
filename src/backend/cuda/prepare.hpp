// backend/prepare.hpp, for a schedule that was made for a GPU.
#pragma once

#include "backend/prepare.hpp"
#include "sennit/detail/function_ref.hpp"

namespace sennit::backend::cuda {

/// Makes a launch ready to run on host memory.
using PrepareForHost = detail::FunctionRef<std::unique_ptr<Executable>(const passes::Launch&)>;

/// Where kernels are timed, each is launched alone and waited for.
std::vector<Part> prepare(std::span<const passes::Step> steps, const passes::Schedule& schedule,
                          Meters* meters, PrepareForHost for_host);

}  // namespace sennit::backend::cuda
