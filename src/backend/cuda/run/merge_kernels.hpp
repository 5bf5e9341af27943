// Even in a graph, a launch takes longer than a short kernel does. So short kernels share one
// block, with barriers between them, and scalar arithmetic runs at the end of the reduction that it
// needs.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/run/blueprint.hpp"

namespace sennit::backend::cuda {

/// A kernel of ours, before it is known whether it will be launched alone.
struct Draft {
  KernelText text;
  std::string label;
};

/// Turns the nodes of neighbouring short kernels into one node, and adds its draft.
void merge_kernels(std::vector<Node>& nodes, std::vector<Draft>& drafts);

}  // namespace sennit::backend::cuda
