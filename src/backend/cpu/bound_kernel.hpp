// A launch's code with its arguments, ready to be called on any tile.
#pragma once

#include <vector>

#include "backend/cpu/code_cache.hpp"
#include "backend/executable.hpp"

namespace sennit::backend::cpu {

/// In both, `buffers` is empty, or names a buffer for each view in place of the launch's own.
class BoundKernel {
 public:
  explicit BoundKernel(const passes::Launch& launch);

  void bind(const Arguments& arguments, std::span<const int> buffers = {});

  [[nodiscard]] KernelFunction function() const { return function_; }
  [[nodiscard]] const std::vector<std::uint64_t>& words() const { return words_; }
  void call(const std::int64_t* lo, const std::int64_t* hi, std::uint64_t* totals) const {
    function_(words_.data(), lo, hi, totals);
  }

 private:
  const passes::Launch& launch_;
  std::shared_ptr<KernelCode> code_;
  const Variant* variant_ = nullptr;
  KernelFunction function_ = nullptr;
  std::vector<std::uint64_t> words_;
};

class BoundCallback {
 public:
  explicit BoundCallback(const passes::Launch& launch)
      : launch_(launch), views_(launch.views.size()) {}

  void bind(const Arguments& arguments, std::span<const int> buffers = {});
  void call(const ir::Box& tile, graph::Signals* signals = nullptr) const {
    callback_->call({tile, views_, signals});
  }

 private:
  const passes::Launch& launch_;
  const graph::Callback* callback_ = nullptr;
  std::vector<std::byte*> views_;
};

}  // namespace sennit::backend::cpu
