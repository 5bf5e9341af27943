// Control flow between kernels, on the calling thread.
#pragma once

#include <vector>

#include "backend/executable.hpp"
#include "backend/probe.hpp"

namespace sennit::backend {

Ready make_sequence(std::vector<Ready> parts);
Ready in_sequence(std::vector<Part> parts);
Ready make_repeater(const Control& control, Ready body);
/// For a Rotate that renames.
Ready make_renamer(const Launch& rotation);
/// Binds `inner` again before each run, for a launch whose buffers rotate.
Ready make_rebinder(Ready inner);
/// Times a kernel, for a profile or the timeline, if either is wanted.
Ready with_probe(const Launch& launch, Meters* meters, Ready inner);

}  // namespace sennit::backend
