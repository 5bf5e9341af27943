#pragma once

#include <string>
#include <string_view>

#include "ir/kernel.hpp"

namespace sennit::ir {

/// Appends bytes that are equal exactly when kernels are. They mean nothing to another build.
void serialise(const Kernel& kernel, std::string& bytes);

/// Reads and verifies what this build's `serialise` wrote.
Kernel deserialise(std::string_view bytes);

}  // namespace sennit::ir
