#pragma once

#include <string>

#include "ir/kernel.hpp"

namespace sennit::ir {

/// The body, an instruction a line.
std::string to_string(const Kernel& kernel);

}  // namespace sennit::ir
