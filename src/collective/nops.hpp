// On a GPU, a block's threads all take part in a move, but one thread makes each signal, wait or
// request to a port. Only a nop or a barrier holds them together.
#pragma once

#include <string>

#include "collective/ir.hpp"

namespace sennit::collective {

/// Leaves each block with the nops that it needs, and no others.
void place_nops(Ir& plan);

/// The place of an op that needs one before it; or empty.
std::string first_missing_nop(const Ir& plan);

}  // namespace sennit::collective
