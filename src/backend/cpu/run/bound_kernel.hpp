// A launch's code with its arguments, ready to be called on any tile.
#pragma once

#include <vector>

#include "backend/check_failure.hpp"
#include "backend/cpu/jit/code_cache.hpp"
#include "backend/executable.hpp"

namespace sennit::backend::cpu {

/// In both, `buffers` is empty, or names a buffer for each view in place of the launch's own.
class BoundKernel {
 public:
  BoundKernel(const KernelStep& launch, const Schedule& schedule)
      : BoundKernel(launch, launch.kernel, launch.strategy.lanes, schedule) {}
  /// Another kernel, with the launch's arguments.
  BoundKernel(const KernelStep& launch, const ir::Kernel& kernel, int lanes,
              const Schedule& schedule);

  void bind(const Arguments& arguments, std::span<const int> buffers = {});

  [[nodiscard]] KernelFunction function() const { return function_; }
  /// Folds `count` totals of each reduction r, from `totals[r * stride]` on, into the first, by the
  /// tree that ir/reduction.hpp fixes. Any aligned run of 2^k of them may be folded beforehand.
  void fold(std::uint64_t* totals, int count, std::size_t stride) const;
  /// Stores `totals[r * stride]` as the result of each reduction r.
  void deliver(const std::uint64_t* totals, std::size_t stride) const;
  /// Which of `words()` holds a view's address.
  [[nodiscard]] std::size_t word_of(std::size_t view) const;
  [[nodiscard]] const std::vector<std::uint64_t>& words() const { return words_; }
  void call(const std::int64_t* lo, const std::int64_t* hi, std::uint64_t* totals) const {
    function_(words_.data(), lo, hi, totals);
  }
  /// After any calls: throws if a check failed in one, or if it was interrupted.
  void throw_if_stopped() { failures_.throw_if_any(launch_, *program_); }

 private:
  const KernelStep& launch_;
  std::shared_ptr<KernelCode> code_;
  const Variant* variant_ = nullptr;
  KernelFunction function_ = nullptr;
  std::vector<std::uint64_t> words_;
  std::vector<void (*)(std::uint64_t* totals, int count)> folds_;  // null for a Custom reduction
  const graph::Program* program_ = nullptr;
  FailureSlot failures_;
  std::vector<std::pair<std::byte*, int>> results_;  // with their sizes
};

class BoundCallback {
 public:
  explicit BoundCallback(const CallbackStep& launch)
      : launch_(launch), views_(launch.views.size()) {}

  void bind(const Arguments& arguments, std::span<const int> buffers = {});
  void call(const ir::Box& tile, graph::Signals* signals = nullptr) const {
    callback_->call({tile, views_, signals});
  }

 private:
  const CallbackStep& launch_;
  const graph::Callback* callback_ = nullptr;
  std::vector<std::byte*> views_;
};

}  // namespace sennit::backend::cpu
