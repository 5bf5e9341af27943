// A `repeat` that holds transfers, as one CUDA graph.
#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::cuda {

/// `on_host` is one pass, for whenever the ranks do not all capture alike.
Ready make_captured_repeat(const Control& control, const Schedule& schedule, Ready on_host);

}  // namespace sennit::backend::cuda
