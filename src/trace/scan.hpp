// What sets a scan's body apart from a reduction's. See ir::Scan.
#pragma once

#include "trace/ir_names.hpp"

namespace sennit::trace {

/// How `reductions` are scanned.
ir::Scan scan_for(std::span<const ir::Reduction> reductions);

/// Of an exact scan without its effects: whether its updates give the same however they are
/// grouped.
bool can_regroup(const ir::Kernel& kernel);

/// Repeats on a shadow each change to an accumulator.
ir::Kernel with_shadows(const ir::Kernel& kernel);

}  // namespace sennit::trace
