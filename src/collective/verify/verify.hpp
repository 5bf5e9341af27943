#pragma once

#include "collective/ir.hpp"

namespace sennit::collective {

/// Throws only if the plan is too large to judge.
Report verify(const Ir& plan);

}  // namespace sennit::collective
