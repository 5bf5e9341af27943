#pragma once

#include <vector>

#include "backend/executable.hpp"

namespace sennit::backend::cpu {

/// `parts` are the steps of the body, made ready.
std::unique_ptr<Executable> make_branches(const passes::Branches& branches,
                                          std::vector<std::unique_ptr<Executable>> parts);

}  // namespace sennit::backend::cpu
