// The one interface between the runtime and a backend.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "passes/schedule.hpp"
#include "support/interrupt.hpp"

namespace sennit::backend {

namespace cuda {
class Residency;
struct Inspection;
}  // namespace cuda

/// What a schedule leaves open. It must last until the run ends.
struct Arguments {
  std::span<std::byte*> addresses;  // by buffer; a run permutes those that rotate
  std::span<const ir::Bits> numbers;
  std::span<const std::shared_ptr<const graph::Callback>> callbacks;
  std::span<const std::shared_ptr<graph::Transfer>> transfers;
  const graph::Program* program = nullptr;  // for the names in a failure's message
  cuda::Residency* residency = nullptr;     // on a GPU; `addresses` are still the host's
  cuda::Inspection* inspection = nullptr;   // if so, `bind` adds to it
};

/// Steps of a schedule, which must outlive it, made ready to run. For one thread at a time.
class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  /// May compile, and may throw; touches no buffer.
  virtual void bind(const Arguments& arguments) = 0;
  /// Throws what a callback, a transfer or a GPU threw, for a failed check, or under SENNIT_CHECK.
  virtual void run() = 0;
  /// If it is several steps, and `run` threw: how many had ended. Those after the next had not
  /// begun.
  [[nodiscard]] virtual std::size_t steps_before_failure() const { return 0; }
  virtual void repeat(std::int64_t passes) {
    for (; passes > 0; --passes) {
      interrupt::throw_if_any();
      run();
    }
  }
};

}  // namespace sennit::backend
