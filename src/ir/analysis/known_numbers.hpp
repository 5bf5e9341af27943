#pragma once

#include "ir/kernel.hpp"

namespace sennit::ir {

/// The host numbers whose values the passes may rely on: those that feed an address, divide an
/// index, or guard an access that might need it. A new value of one of these runs the passes again,
/// so any other is left out.
std::vector<int> numbers_in_addresses(const Kernel& kernel);

}  // namespace sennit::ir
