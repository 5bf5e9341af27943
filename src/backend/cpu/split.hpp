#pragma once

#include "backend/executable.hpp"
#include "backend/probe.hpp"

namespace sennit::backend::cpu {

std::unique_ptr<Executable> make_split(const passes::Split& split, const passes::Schedule& schedule,
                                       Meters* meters);

}  // namespace sennit::backend::cpu
