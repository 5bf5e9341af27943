// Writing a verified plan for MSCCL++'s executor.
#pragma once

#include "collective/ir.hpp"

namespace sennit::collective {

/// Today's MSCCL++ JSON, with a line for each op.
std::string write_json(const Ir& plan);

/// Recasts the plan within the executor's limits, or throws with the reason that it cannot. Only a
/// sum of over nine packets changes its order.
Ir fit_to_executor(Ir plan);

/// Cuts long lists of operands, and lists that the executor would misread.
void split_ops(Ir& plan);
/// Makes one block of those that semaphores join, on each rank that has more than `most`.
void merge_blocks(Ir& plan, int most);
/// Continues a block that is too long, or names too much, in another that it then starts.
void split_blocks(Ir& plan);

}  // namespace sennit::collective
