#pragma once

#include "backend/backend.hpp"

namespace sennit::backend::cpu {

const Backend& cpu_backend();
/// The oracle: the same, but that it interprets each loop as it was recorded.
const Backend& reference_backend();

/// On the host, with a part for each step.
std::vector<Part> prepare_on_host(std::span<const passes::Step> steps,
                                  const passes::Schedule& schedule, Meters* meters);

}  // namespace sennit::backend::cpu
