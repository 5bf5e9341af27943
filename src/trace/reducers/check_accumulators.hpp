// An accumulator holds one lane's part of one block. So a body may only change it by the reducer's
// operation, and may use it for nothing else.
#pragma once

#include <span>
#include <vector>

#include "support/error.hpp"
#include "trace/reducers/iteration.hpp"
#include "trace/reducers/rule.hpp"

namespace sennit::trace {

/// A reducer whose own way of combining would not give the serial loop's result.
struct Rejoined {
  std::size_t first;  // of its parts
  Rule rule;
};

/// An operand that must be checked as the loop runs: see Nans::Refused and needs_exact_values.
struct CheckedOperand {
  Id instr;
  int position;
  Rule rule;
  bool for_nan;
};

/// What a reducing loop needs, to give the serial loop's result.
struct Amendments {
  Accumulators accumulators;
  std::vector<Rejoined> rejoined;
  std::vector<CheckedOperand> checked;
};

/// A kernel's own, in order.
Accumulators accumulators_of(const ir::Kernel& kernel);

/// Throws if a raw trace misuses these accumulators.
Amendments check_accumulators(const ir::Kernel& raw, const Accumulators& accumulators,
                              std::span<const NumberFact> facts, const Source& source);

/// Whether some accumulator of proper IR is not seen to change by its reducer's operation alone.
bool misused_accumulator(const ir::Kernel& kernel);

/// Makes a raw trace's reductions keep the NaNs, and break the ties, that the serial loop would.
/// To break a tie by the order of iterations, it adds an accumulator for each dimension, after the
/// others. Nothing reads their results.
ir::Kernel amend_reductions(const ir::Kernel& raw, std::span<const Amendments> loops,
                            const Source& source);

}  // namespace sennit::trace
