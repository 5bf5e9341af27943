#pragma once

#include "backend/executable.hpp"

namespace sennit::backend {

/// A kernel's atomics may be plain updates. So while it runs, no other thread of the program may
/// run a kernel with atomics.
std::unique_ptr<Executable> with_atomics_lock(const passes::Launch& launch,
                                              std::unique_ptr<Executable> inner);

}  // namespace sennit::backend
