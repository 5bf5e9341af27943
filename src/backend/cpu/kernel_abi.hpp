// What a compiled kernel is made from, and how it is called.
#pragma once

#include <cstdint>

#include "backend/constants.hpp"
#include "backend/cpu/plan/code_plan.hpp"

namespace sennit::backend::cpu {

/// Runs the tile from `lo` up to `hi`, which is not empty.
///
/// `arguments` holds, for each view, its first element's address and its strides; then the sizes,
/// the address of a FailureSlot, and the host numbers. A kernel that reduces takes only tiles cut
/// at block boundaries, and writes the total of its k-th block for reduction r to the start of
/// `totals[r * blocks_per_call + k]`.
///
/// A scan of n reductions takes such tiles too. `totals[r]` holds what came before the tile, and is
/// left ready for the next; `totals[n + r]` is left with the scan's result so far.
using KernelFunction = void (*)(const std::uint64_t* arguments, const std::int64_t* lo,
                                const std::int64_t* hi, std::uint64_t* totals);

/// Takes `later` into `earlier` for the kernel's Custom reductions; reduction r is at `[r *
/// stride]`.
using JoinFunction = void (*)(std::uint64_t* earlier, const std::uint64_t* later,
                              std::size_t stride);

inline constexpr const char* join_symbol = "sennit_join";
/// `void(const char* text, int type, Bits value)`
inline constexpr const char* print_symbol = "sennit_print";

/// `void(FailureSlot* slot, const CheckFailure* failure)`
inline constexpr const char* failure_symbol = "sennit_fail";
/// `int(FailureSlot* slot)`: whether to stop.
inline constexpr const char* poll_symbol = "sennit_poll";

inline constexpr int blocks_per_call = 64;
inline constexpr const char* kernel_symbol = "sennit_kernel";

/// `void(int op, int type, int lanes, T* a, const T* b)`: replaces each `a[k]` by `op(a[k], b[k])`.
inline constexpr const char* math_helper_symbol = "sennit_math_by_lane";

struct CodeSpec {
  const ir::Kernel& kernel;
  const CodePlan& plan;
  const Constants& constants;
};

}  // namespace sennit::backend::cpu
