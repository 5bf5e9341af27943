// Steps that the CPU does, among others on the GPU.
#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::cuda {

/// Runs `inner`, which is the launch's own, with the launch's views where it needs them.
Ready with_views_at_hand(const passes::Launch& launch, Ready inner);

/// For a repetition that the host drives.
Ready make_host_repeater(const passes::Control& control, Ready body);

/// A zero-fill that touches no memory yet.
Ready make_lazy_fill(int buffer);

}  // namespace sennit::backend::cuda
