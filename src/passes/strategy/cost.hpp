// A rough count of cycles: enough to rank scalar against vector code, and fused against not.
#pragma once

#include <algorithm>
#include <limits>

#include "passes/schedule.hpp"

namespace sennit::passes {

/// For one iteration.
struct Cost {
  double as_scalar = 0;
  double as_vector = 0;
  bool depends_on_data = false;
  double atomics = 0;  // how many are made
  bool must_be_scalar = false;
  /// The part of `as_scalar` spent on floats. Unlike the integer part, it is the same with bounds
  /// checks as without.
  double on_floats = 0;
  std::int64_t row = 0;  // the length of one kernel's rows, once collapsed

  [[nodiscard]] double best() const { return std::min(as_scalar, as_vector); }
  Cost operator+(const Cost& other) const {
    return {as_scalar + other.as_scalar, as_vector + other.as_vector,
            depends_on_data || other.depends_on_data, atomics + other.atomics};
  }
};

Cost estimate_cost(const KernelStep& launch, const ir::Analysis& analysis, const CostModel& config,
                   std::span<const Id> row_cuts = {});

/// For `explain`, of a kernel that has one lane.
std::string why_scalar(const KernelStep& launch, const Schedule& schedule);

/// The instructions at which vector code should cut its rows: see ir::Lanes::cuts_rows.
std::vector<Id> find_row_cuts(const KernelStep& launch, const CostModel& config);
/// Whether those cuts spare it a division in each iteration.
bool needs_its_rows_cut(const KernelStep& launch, const CostModel& config);
/// Short rows that lie end to end in memory, which vector code may run as one long row.
struct CollapsedRows {
  int dimensions = 0;       // how many of those before the last are taken into it
  std::int64_t length = 1;  // of the long row
};
CollapsedRows collapse_rows(const KernelStep& launch, const ir::Analysis& analysis,
                            const CostModel& config);

/// For a scan: finds what each iteration contributes, if that can be had beforehand.
void plan_scan(KernelStep& launch, const Config& config);

/// The most passes to count.
struct Passes {
  std::int64_t of_repeat = std::numeric_limits<std::int64_t>::max();
  std::int64_t of_while = 1;

  [[nodiscard]] std::int64_t of(const graph::Repetition& repetition) const {
    const std::int64_t most = repetition.condition ? of_while : of_repeat;
    return std::min(repetition.limit.value_or(most), most);
  }
};

/// Of the traced kernels among finished steps, on their threads.
double estimate_cycles(const std::vector<Step>& steps, const Passes& passes);

/// The elements from one iteration's access to the next's, if whole vectors and a shuffle would do
/// in place of a gather; otherwise 0.
int small_stride(const Access& access, const ir::Kernel& kernel);

/// By access: the same, but up to a longer stride if the kernel's other accesses fill the gaps, as
/// those of `t(8 * i + k)` do. Whole vectors and a transposition then serve them all.
std::vector<int> interleaved_strides(std::span<const Access> accesses, const ir::Kernel& kernel);

/// Of one iteration's local arrays.
std::int64_t local_bytes(const ir::Kernel& kernel);

/// The dimension that the loop had best walk last.
int best_last_dimension(const KernelStep& launch, const ir::Analysis& analysis);

/// How many iterations fill a register with the kernel's widest data.
int vector_lanes(const ir::Kernel& kernel, const CostModel& config);

}  // namespace sennit::passes
