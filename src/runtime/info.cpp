#include "sennit/info.hpp"

#include "backend/cpu/compile.hpp"
#include "backend/cuda/device.hpp"
#include "backend/cuda/nvrtc.hpp"
#include "support/error.hpp"
#include "support/settings.hpp"

namespace sennit {

namespace {

std::string describe_gpu() {
  const backend::cuda::Device& device = backend::cuda::Device::get();
  return fmt::format("{}, with {} multiprocessors, a driver for CUDA {}.{}, and {}", device.name,
                     device.multiprocessors, device.version / 1000, device.version % 1000 / 10,
                     backend::cuda::compiler_identity());
}

}  // namespace

SystemInfo system_info() {
  const Settings& in_force = settings();
  return {.version = SENNIT_VERSION,
          .backend = backend_names.at(static_cast<int>(in_force.backend)),
          .cpu = backend::cpu::host_cpu_name(),
          .vector_bits = in_force.vector_bits,
          .threads = in_force.threads,
          .cache_dir = in_force.cache_dir,
          .fuse = in_force.fuse,
          .pipeline = in_force.pipeline,
          .overlap = in_force.overlap,
          .check = in_force.check,
          .transport = in_force.shared_memory ? "auto" : "mpi",
          .tune = tuning_names.at(static_cast<int>(in_force.tuning)),
          .gpu = in_force.on_gpu() ? describe_gpu() : ""};
}

}  // namespace sennit
