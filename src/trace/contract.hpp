#pragma once

#include "ir/kernel.hpp"

namespace sennit::trace {

/// Turns each floating add or subtract of a product that has no other use into one Fma. This is
/// the only place where that happens, so that fusion cannot change a rounding.
ir::Kernel contract(const ir::Kernel& kernel);

}  // namespace sennit::trace
