// The order of a reduction, which depends on its range alone.
//
// Each row of the range is cut into blocks, from its start. Within a block, iteration k goes to
// lane k % reduction_lanes. Then lane j takes in lane j + half, for half = lanes / 2 down to 1.
// Blocks, numbered row by row, combine with their neighbour, level by level; an odd one waits.
#pragma once

#include <cstdint>

#include "ir/types.hpp"
#include "support/rounding.hpp"

namespace sennit::ir {

inline constexpr std::int64_t reduction_block = 128;
inline constexpr int reduction_lanes = 16;

Bits identity_of(Reduction reduction);

/// Applied as `op(earlier, later)`.
Op op_of(Reduction reduction);

/// How many runs of at most `length` iterations the rows of `range` are cut into.
inline std::int64_t count_runs(const Box& range, std::int64_t length) {
  if (range.rank == 0 || range.size() == 0) return range.size();
  const std::int64_t row = range.extent(range.rank - 1);
  return range.size() / row * ceil_div(row, length);
}

}  // namespace sennit::ir
