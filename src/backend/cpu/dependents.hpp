#pragma once

#include "backend/executable.hpp"
#include "backend/probe.hpp"

namespace sennit::backend::cpu {

/// Runs native kernels, each as a programmatic dependent of the one before it.
std::unique_ptr<Executable> make_dependents(std::span<const passes::Step> natives,
                                            const passes::Config& config, Meters* meters);

}  // namespace sennit::backend::cpu
