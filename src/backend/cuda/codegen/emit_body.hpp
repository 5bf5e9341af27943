// A kernel's iterations as CUDA C++ statements.
#pragma once

#include <set>

#include "backend/cuda/codegen/kernel_text.hpp"
#include "backend/cuda/plan/gpu_shape.hpp"

namespace sennit::backend::cuda {

/// Writes bodies for one kernel, and gives it the parameters that they use.
class BodyWriter {
 public:
  BodyWriter(const passes::KernelStep& of, const passes::Schedule& in, const GpuShape& as)
      : launch(of), schedule(in), shape(as) {}

  /// The statements for a Group called `at`, or for the one iteration of rank 0. `kernel` takes the
  /// launch's arguments. Its accumulators are in `lanes[item]`; a scan's, in `running` and
  /// `shadow`.
  std::string statements(const ir::Kernel& kernel);
  /// False if the parameter has been declared already.
  bool declare(const std::string& type, const std::string& name, const std::vector<Word>& value);

  const passes::KernelStep& launch;
  const passes::Schedule& schedule;
  const GpuShape& shape;
  KernelText text;
  std::string invariants;  // loads to make once, ahead of all the bodies

 private:
  std::set<std::string> declared_;
};

}  // namespace sennit::backend::cuda
