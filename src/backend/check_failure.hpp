// How a failed check gets from a running kernel to an Error.
#pragma once

#include <atomic>

#include "backend/names.hpp"
#include "graph/program.hpp"
#include "support/process/fork.hpp"

namespace sennit::backend {

/// Generated code fills it, as words.
struct CheckFailure {
  std::int64_t check = 0;  // among the launch's
  std::array<ir::Bits, ir::most_reported_values> values{};
  std::array<std::int64_t, ir::max_rank> iteration{};
};

/// A schedule serves every program with its signature, so the names come from `program`.
[[noreturn]] void throw_failure(const CheckFailure& failure, const KernelStep& launch,
                                const graph::Program& program);

/// For a range that a Scalar has ended at `end`, which is too far.
[[noreturn]] void throw_overrun(ir::Bits end, const KernelStep& launch,
                                const graph::Program& program);

/// Where the threads that run one kernel report.
class FailureSlot {
 public:
  /// Keeps the earliest iteration's.
  void report(const CheckFailure& failure) noexcept;
  /// Whether a long `while` should give up, since a check has failed or the work is interrupted.
  bool should_stop() noexcept;

  /// Call on the launching thread. Leaves this ready for the next run.
  void throw_if_any(const KernelStep& launch, const graph::Program& program) {
    if (is_set_.load(std::memory_order_acquire)) [[unlikely]]
      throw_it(launch, program);
  }

 private:
  void throw_it(const KernelStep& launch, const graph::Program& program);

  std::atomic<bool> is_set_{false};
  detail::Mutex mutex_;
  std::optional<CheckFailure> failure_;
};

}  // namespace sennit::backend
