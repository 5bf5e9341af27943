// A kernel of the user's, with its arguments, as a graph holds it.
#pragma once

#include <memory>
#include <vector>

#include "backend/cuda/driver/api.hpp"
#include "graph/callback.hpp"
#include "support/error.hpp"

namespace sennit::backend::cuda {

struct UserKernel final : graph::Callback {
  void call(const graph::Call& /*call*/) const override {
    internal_error("a CUDA kernel was called on the host");
  }
  [[nodiscard]] bool does_same_as(const Callback& other) const override {
    const auto* kernel = dynamic_cast<const UserKernel*>(&other);
    return kernel && function == kernel->function && arguments == kernel->arguments &&
           dimensions.grid == kernel->dimensions.grid &&
           dimensions.block == kernel->dimensions.block &&
           dimensions.shared_bytes == kernel->dimensions.shared_bytes;
  }

  api::Function function = nullptr;
  std::shared_ptr<const void> owner;
  api::Dimensions dimensions;
  /// Each one's bytes; empty for the address of the launch's next view.
  std::vector<std::vector<unsigned char>> arguments;
};

}  // namespace sennit::backend::cuda
