#pragma once

#include "ir/kernel.hpp"

namespace sennit::ir {

/// Turns each floating add or subtract of a product that has no other use into one Fma. This is
/// the only place where that happens, so that fusion cannot change a rounding.
Kernel contract(const Kernel& kernel);

}  // namespace sennit::ir
