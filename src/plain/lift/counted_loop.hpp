// Finds the loops of a body that count, and those among them whose passes may be lanes.
#pragma once

#include <llvm/Analysis/LoopInfo.h>

#include <optional>

#include "plain/lift/values.hpp"

namespace sennit::plain {

/// `for (counter = first; counter test bound; counter += step)`, with no other way out.
struct CountedLoop {
  llvm::PHINode* counter;
  llvm::Value* first;
  llvm::Value* bound;
  llvm::CmpInst::Predicate test;
  std::int64_t step;
  bool is_unsigned;  // the counter, as it is compared
  llvm::BasicBlock* body;
  llvm::BasicBlock* exit;
};

std::optional<CountedLoop> find_counter(const llvm::Loop& loop);

/// Whether vectors should run along this loop, instead of along the kernel's range. Then all that
/// it carries from pass to pass, besides the counter, is sums that may be regrouped.
bool walks_along_memory(const llvm::Loop& loop, const CountedLoop& counted, Uniforms& uniforms);

}  // namespace sennit::plain
