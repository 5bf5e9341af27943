#pragma once

#include "backend/backend.hpp"

namespace sennit::backend::cpu {

const Backend& cpu_backend();
/// The oracle: the CPU backend, but interpreting each loop as it was recorded.
const Backend& reference_backend();

/// On the host, with a part for each step.
std::vector<Part> prepare_on_host(std::span<const Step> steps, const Schedule& schedule,
                                  Meters* meters);

}  // namespace sennit::backend::cpu
