#pragma once

#include <string>

#include "ir/kernel.hpp"

namespace sennit::ir {

/// The body, an instruction a line, indented by `depth` levels.
std::string to_string(const Kernel& kernel, std::size_t depth = 0);

}  // namespace sennit::ir
