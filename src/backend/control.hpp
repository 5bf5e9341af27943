// Control flow between kernels, on the calling thread.
#pragma once

#include <vector>

#include "backend/executable.hpp"

namespace sennit::backend {

std::unique_ptr<Executable> make_sequence(std::vector<std::unique_ptr<Executable>> parts);
std::unique_ptr<Executable> make_repeater(const passes::Control& control,
                                          std::unique_ptr<Executable> body);
/// For a Rotate that renames.
std::unique_ptr<Executable> make_renamer(const passes::Launch& rotation);
/// Binds `inner` again before each run, for a launch whose buffers rotate.
std::unique_ptr<Executable> make_rebinder(std::unique_ptr<Executable> inner);

}  // namespace sennit::backend
