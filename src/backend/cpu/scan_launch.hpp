#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::cpu {

std::unique_ptr<Executable> make_scan_launch(const passes::Launch& launch,
                                             const passes::Config& config);

}  // namespace sennit::backend::cpu
