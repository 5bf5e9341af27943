#pragma once

#include <utility>

#include "collective/compile/program_state.hpp"

namespace sennit::collective {

/// A right plan, with the verifier's report on it. Throws if the program is wrong.
std::pair<Ir, Report> compile(const detail::ProgramState& program);

}  // namespace sennit::collective
