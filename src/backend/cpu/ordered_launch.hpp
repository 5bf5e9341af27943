#pragma once

#include "backend/executable.hpp"
#include "passes/schedule.hpp"

namespace sennit::backend::cpu {

/// For a kernel with an Ordering and no parts. Threads share out only the dimensions that it
/// allows.
std::unique_ptr<Executable> make_ordered_launch(const passes::Launch& launch,
                                                const passes::Schedule& schedule);

}  // namespace sennit::backend::cpu
