// Steps that the CPU does, among others on the GPU.
#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::cuda {

/// Runs `inner`, which is the launch's own, with the launch's views where it needs them.
std::unique_ptr<Executable> with_views_at_hand(const passes::Launch& launch,
                                               std::unique_ptr<Executable> inner);

/// For a repetition that the host drives.
std::unique_ptr<Executable> make_host_repeater(const passes::Control& control,
                                               std::unique_ptr<Executable> body);

/// A zero-fill that touches no memory yet.
std::unique_ptr<Executable> make_lazy_fill(int buffer);

}  // namespace sennit::backend::cuda
