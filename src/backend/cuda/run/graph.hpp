// A blueprint with its arguments: as a CUDA graph, or launched kernel by kernel.
#pragma once

#include "backend/cuda/driver/device.hpp"
#include "backend/cuda/run/blueprint.hpp"

namespace sennit::backend::cuda {

struct Binding {
  std::span<const api::Address> addresses;  // by buffer
  std::span<const ir::Bits> numbers;
  std::span<const std::shared_ptr<const graph::Callback>> callbacks;
  api::Address scratch = 0;
};

/// The blueprint's kernels must be loaded.
class Graph {
 public:
  /// Updates the executable in place, if there is one and the driver can.
  void build(const Blueprint& blueprint, const Binding& binding);
  /// On `this_stream`.
  void launch() const;
  [[nodiscard]] api::Graph handle() const { return graph_.get(); }

 private:
  void build(const Blueprint& blueprint, const Binding& binding, bool programmatic);

  OwnedGraph graph_;
  Owned<api::GraphExec, &api::Functions::destroy_executable> executable_;
  bool is_programmatic_ = true;
};

/// On `this_stream`, for work that will not run often enough to repay a graph. It has no
/// conditional node. If it throws, `step` is that of the node at fault.
void launch_directly(const Blueprint& blueprint, const Binding& binding, std::size_t& step);

}  // namespace sennit::backend::cuda
