// Launches, their bodies, and the tests of conditional nodes, as CUDA C++.
#pragma once

#include <optional>
#include <set>

#include "backend/check_failure.hpp"
#include "backend/cuda/codegen/kernel_text.hpp"
#include "backend/cuda/plan/gpu_shape.hpp"

namespace sennit::backend::cuda {

/// How a failure stops the rest of its batch. headers/sennit_values.cuh has the same struct.
struct Status {
  std::int64_t failed = 0;     // which of ScratchPlan::failures, from 1
  CheckFailure failure;        // of an overrun, only the first value: where the range ended
  api::Address tell_host = 0;  // of a flag in the host's memory
};

/// The log is a count, and then these. headers/sennit_values.cuh writes it.
struct LoggedLine {
  std::uint64_t text;
  ir::Bits bits;
};

/// The memory that a batch's kernels keep for themselves. It starts as zeros.
struct ScratchPlan {
  std::int64_t reserve(std::int64_t more);

  std::int64_t bytes = 0;
  std::optional<std::int64_t> status;  // if so, every kernel ends at once after a failure
  std::optional<std::int64_t> log;
  struct Failure {
    const KernelStep* launch;
    bool is_overrun;  // or else it is one of the launch's checks
  };
  std::vector<Failure> failures;
  std::vector<std::pair<std::string, ir::Type>> texts;
};

inline constexpr std::int64_t log_capacity = 1 << 18;

/// The kernels to run in turn. `scratch` has its status already, if the batch needs one.
std::vector<KernelText> emit_launch(const KernelStep& launch, const Schedule& schedule,
                                    ScratchPlan& scratch);

/// The same for a step that `is_sort`.
std::vector<KernelText> emit_sort(const Launch& launch, ScratchPlan& scratch);

/// Decides whether a conditional node's body runs: before the first pass, or after one. It counts
/// the passes at `counter` in scratch.
KernelText emit_test(const Control& control, std::int64_t limit, int condition,
                     std::int64_t counter, bool is_first, const Schedule& schedule,
                     const ScratchPlan& scratch);

/// Writes bodies for one kernel, and gives it the parameters that they use.
class BodyWriter {
 public:
  BodyWriter(const KernelStep& of, const Schedule& in, const GpuShape& as)
      : launch(of), schedule(in), shape(as) {}

  /// The statements for a Group called `at`, or for the one iteration of rank 0. `kernel` takes the
  /// launch's arguments. Its accumulators are in `lanes[item]`; a scan's, in `running` and
  /// `shadow`.
  std::string statements(const ir::Kernel& kernel);
  /// False if the parameter has been declared already.
  bool declare(const std::string& type, const std::string& name, const std::vector<Word>& value);
  /// Lets the compiler know the bounds or strides that the parameter's array `name` holds.
  void specialise(const std::string& name, std::span<const Word> values);

  const KernelStep& launch;
  const Schedule& schedule;
  const GpuShape& shape;
  KernelText text;
  std::string invariants;  // loads to make once, ahead of all the bodies

 private:
  std::set<std::string> declared_;
};

}  // namespace sennit::backend::cuda
