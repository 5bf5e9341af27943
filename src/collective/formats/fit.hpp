// Recasting a right plan for MSCCL++'s executor. Only a sum of over nine packets changes its order.
#pragma once

#include "collective/ir.hpp"

namespace sennit::collective {

/// Throws, with the reason, if it cannot be made to fit.
Ir fit_to_executor(Ir plan);

/// Cuts long lists of operands, and lists that the executor would misread.
void split_ops(Ir& plan);
/// Makes one block of those that semaphores join, on each rank that has more than `most`.
void merge_blocks(Ir& plan, int most);
/// Continues a block that is too long, or names too much, in another that it then starts.
void split_blocks(Ir& plan);

}  // namespace sennit::collective
