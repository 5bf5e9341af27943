// NVRTC, opened at run time.
#pragma once

#include <span>
#include <string>

namespace sennit::backend::cuda {

/// What decides the code for this GPU besides its source: "NVRTC 13.0 sm_90". Throws, as the next
/// does, if there is no NVRTC that suits the driver and the GPU.
std::string compiler_identity();

/// From the disk cache if it is there. A cubin; or PTX, for a GPU newer than NVRTC knows.
std::string compile(const std::string& source, std::span<const std::string> options);

}  // namespace sennit::backend::cuda
