// The names from ir/ and passes/ that every backend uses.
#pragma once

#include "ir/analysis/lanes.hpp"
#include "passes/schedule.hpp"

namespace sennit::backend {

using ir::AtomicOp;
using ir::Bits;
using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::Op;
using ir::Spread;
using ir::Type;

using passes::CallbackStep;
using passes::Config;
using passes::Control;
using passes::KernelStep;
using passes::Knob;
using passes::Launch;
using passes::Phase;
using passes::Role;
using passes::Schedule;
using passes::Step;
using passes::TransferStep;

}  // namespace sennit::backend
