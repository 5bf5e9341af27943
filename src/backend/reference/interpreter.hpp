#pragma once

#include "backend/executable.hpp"

namespace sennit::backend::reference {

/// Runs a launch one iteration at a time, in order: the oracle for every other backend. With
/// `check`, an access out of bounds or a race between iterations is an Error.
Ready interpret(const KernelStep& launch, const Schedule& schedule, bool check);

}  // namespace sennit::backend::reference
