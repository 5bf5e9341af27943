// CUDA C++ as loaded code: from disk, else from NVRTC. It may include the headers in headers/.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/driver/device.hpp"

namespace sennit::backend::cuda {

class Module {
 public:
  /// Throws with the compiler's log. By default, it rounds as the source is written, and takes
  /// generic lambdas.
  explicit Module(const std::string& source,
                  const std::vector<std::string>& options = {
                      "--fmad=false", "--device-as-default-execution-space"});

  /// Of an `extern "C" __global__` function. It lasts as long as this does.
  [[nodiscard]] api::Function function(const std::string& name) const;

 private:
  Owned<api::Module, &api::Functions::unload_module> module_;
};

/// What decides the code for this GPU besides its source: "NVRTC 13.0 sm_90". Throws if there is no
/// NVRTC that suits the driver and the GPU.
std::string compiler_identity();

}  // namespace sennit::backend::cuda
