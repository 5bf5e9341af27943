#pragma once

#include "ir/kernel.hpp"

namespace sennit::trace {

using ir::Bits;
using ir::Combine;
using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::none;
using ir::Op;
using ir::Type;

}  // namespace sennit::trace
