// Steps that the GPU does with no help from the host.
#pragma once

#include <string>

#include "backend/cuda/driver/api.hpp"
#include "backend/executable.hpp"

namespace sennit::backend::cuda {

struct Inspection {
  std::string source;
  std::vector<api::Graph> graphs;
};

/// Its `run` only enqueues, unless a kernel prints or may fail.
Ready make_batch(std::span<const Step> steps, const Schedule& schedule);

/// The same for a kernel that reduces nothing, over some boxes of its range.
Ready make_batch(const KernelStep& launch, std::span<const ir::Box> boxes,
                 const Schedule& schedule);

/// A batch whose graphs other ranks build at the same time, and so only as it runs.
class SharedBatch : public Executable {
 public:
  /// Whether a run now would only launch one.
  [[nodiscard]] virtual bool is_built() = 0;
  /// Makes that false.
  virtual void forget_graph() = 0;
};
std::unique_ptr<SharedBatch> make_shared_batch(Step step, const Schedule& schedule);

}  // namespace sennit::backend::cuda
