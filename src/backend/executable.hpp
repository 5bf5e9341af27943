// The one interface between the runtime and a backend.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "passes/schedule.hpp"
#include "sennit/detail/function_ref.hpp"

namespace sennit::backend {

/// What a schedule leaves open.
struct Arguments {
  std::span<std::byte* const> addresses;  // by buffer
  std::span<const ir::Bits> numbers;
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
  /// Throws only under SENNIT_CHECK.
  virtual void run() = 0;
};

using MakeLaunch = detail::FunctionRef<std::unique_ptr<Executable>(const passes::Launch&)>;

/// Runs `steps` in order, with their control flow on the calling thread.
std::unique_ptr<Executable> make_sequence(std::span<const passes::Step> steps, MakeLaunch make);

}  // namespace sennit::backend
