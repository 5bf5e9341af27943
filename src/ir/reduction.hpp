// The order of a reduction, which depends on its range alone.
//
// Each row of the range is cut into blocks, from its start. Within a block, iteration k goes to
// lane k % reduction_lanes. Then lane j takes in lane j + half, for half = lanes / 2 down to 1.
// Blocks, numbered row by row, combine with their neighbour, level by level; an odd one waits.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/kernel.hpp"
#include "support/rounding.hpp"

namespace sennit::ir {

inline constexpr std::int64_t reduction_block = 128;
inline constexpr int reduction_lanes = 16;

/// These two are not for Custom reductions. The operation is applied as `op(earlier, later)`.
Bits identity_of(Reduction reduction);
Op op_of(Reduction reduction);
/// The identity, but minus zero for a sum of floats: only that leaves every value as it was.
Bits neutral_of(Reduction reduction);

/// One for each of the kernel's reductions.
std::vector<Bits> identities_of(const Kernel& kernel);

/// Takes `later` into `earlier`, each with a value for every reduction of the kernel.
/// `apply(instr, operands)` works out a Const or an Apply.
template <class Value, class Apply>
void combine(const Kernel& kernel, std::span<Value> earlier, std::span<const Value> later,
             const Apply& apply) {
  std::vector<std::size_t> custom;
  for (std::size_t r = 0; r < earlier.size(); ++r) {
    const Reduction reduction = kernel.reductions[r];
    if (reduction.combine == Combine::Custom) {
      custom.push_back(r);
    } else {
      earlier[r] = apply(make_apply(op_of(reduction), reduction.type, reduction.type, {}),
                         std::vector<Value>{earlier[r], later[r]});
    }
  }
  std::vector<Value> values;
  for (const Instr& instr : kernel.join.body) {
    std::vector<Value> operands;
    for (const Id arg : instr.operands()) operands.push_back(values[arg]);
    const bool is_input = instr.kind == Kind::Index;
    values.push_back(!is_input            ? apply(instr, operands)
                     : instr.imm % 2 == 0 ? earlier[custom[instr.imm / 2]]
                                          : later[custom[instr.imm / 2]]);
  }
  for (std::size_t k = 0; k < custom.size(); ++k)
    earlier[custom[k]] = values[kernel.join.outputs[k]];
}

/// What an atomic does, if its order among others of its kind cannot matter but for rounding.
std::optional<Reduction> reduction_like(const Instr& atomic);

/// How many runs of at most `length` iterations the rows of `range` are cut into.
inline std::int64_t count_runs(const Box& range, std::int64_t length) {
  if (range.rank == 0 || range.size() == 0) return range.size();
  const std::int64_t row = range.extent(range.rank - 1);
  return range.size() / row * ceil_div(row, length);
}

/// A sum in 16 bits soon stops growing, so one that is made in parts would be many times larger.
inline bool needs_its_order(Type type, AtomicOp op) { return is_half(type) && op == AtomicOp::Add; }

}  // namespace sennit::ir
