#pragma once

#include <string>

#include "collective/ir.hpp"

namespace sennit::collective {

/// Today's MSCCL++ JSON, op for op, a line each.
std::string write_json(const Ir& plan);

}  // namespace sennit::collective
