// A batch as the nodes and edges of a CUDA graph, with no addresses yet.
#pragma once

#include <span>
#include <vector>

#include "backend/cuda/codegen/emit_kernel.hpp"
#include "backend/cuda/codegen/kernel_cache.hpp"

namespace sennit::backend::cuda {

struct Node {
  enum class Kind : std::uint8_t { Ours, UsersKernel, UsersCalls, If, While };

  [[nodiscard]] bool is_kernel() const { return kind <= Kind::UsersKernel; }

  Kind kind = Kind::Ours;
  int index = 0;          // among the blueprint's kernels or conditions, or the program's callbacks
  Parameters parameters;  // of the user's: one word for each view
  const Source* source = nullptr;
  std::vector<int> memories;  // of its views, if it is a traced kernel
  std::size_t step = 0;       // of the batch
  std::vector<int> after;     // earlier nodes of the same body
  bool starts_early = false;
  std::vector<Node> body;
};

/// Which buffer's memory each has, after some rotations.
using Rotation = std::vector<int>;

struct Blueprint {
  Blueprint(std::span<const Step> steps, const Schedule& schedule);

  std::vector<Node> nodes;
  std::vector<Kernel> kernels;
  ScratchPlan scratch;
  int conditions = 0;
  bool has_users_work = false;
  std::vector<std::size_t> failure_steps;  // by ScratchPlan::failures
  /// Before each step, and then after the last. Empty if nothing rotates.
  std::vector<Rotation> rotations;
  int period = 1;  // of that last
};

}  // namespace sennit::backend::cuda
