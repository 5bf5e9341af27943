#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::cpu {

/// Runs a parallel loop's machine code, in tiles, on as many threads as the work is worth.
std::unique_ptr<Executable> make_compiled_launch(const passes::Launch& launch,
                                                 const passes::Config& config);

}  // namespace sennit::backend::cpu
