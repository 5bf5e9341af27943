// Steps of a schedule, made ready to run.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "backend/names.hpp"
#include "support/threads/interrupt.hpp"

namespace sennit::backend {

namespace cuda {
struct Inspection;
}  // namespace cuda

/// Where one schedule's buffers are during its runs, on a backend that has memory of its own.
class Memory {
 public:
  virtual ~Memory() = default;
  /// By buffer; null for one that is not used. They must last until the runs end.
  virtual void bind(std::vector<detail::Storage*> storages) = 0;
  /// Where steps on the host find a buffer. It may be null if none uses it.
  virtual std::byte* host_address(int buffer) = 0;
  /// Around each run. `finish` waits for the device, and throws what that reports.
  virtual void begin() = 0;
  virtual void finish() = 0;
  /// Copies a buffer to the device before a run needs it.
  virtual void prefetch(int buffer) = 0;
};

/// What a schedule leaves open. It must last until the run ends.
struct Arguments {
  std::span<std::byte*> addresses;  // by buffer; a run permutes those that rotate
  std::span<const ir::Bits> numbers;
  std::span<const std::shared_ptr<const graph::Callback>> callbacks;
  std::span<const std::shared_ptr<graph::Transfer>> transfers;
  const graph::Program* program = nullptr;  // for the names in a failure's message
  Memory* memory = nullptr;  // if the backend has its own; `addresses` are still the host's
  cuda::Inspection* inspection = nullptr;  // if so, `bind` adds to it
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
using Ready = std::unique_ptr<Executable>;

/// Steps that run as one: a single step, or for example those of one CUDA graph.
struct Part {
  std::span<const Step> steps;
  Ready executable;
};

}  // namespace sennit::backend
