#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::cpu {

/// A memset, on up to `threads` threads.
std::unique_ptr<Executable> make_zero_fill(const ir::ViewBinding& view, int threads);

}  // namespace sennit::backend::cpu
