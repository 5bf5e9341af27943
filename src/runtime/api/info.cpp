#include "sennit/info.hpp"

#include "backend/backend.hpp"
#include "backend/cpu/jit/compile.hpp"
#include "support/settings.hpp"

namespace sennit {

SystemInfo system_info() {
  const Settings& in_force = settings();
  return {
      .version = SENNIT_VERSION,
      .backend = backend_names.at(static_cast<int>(chosen_backend().value_or(in_force.backend))),
      .cpu = backend::cpu::host_cpu_name(),
      .vector_bits = in_force.vector_bits,
      .threads = in_force.threads,
      .cache_dir = in_force.cache_dir,
      .fuse = in_force.fuse,
      .pipeline = in_force.pipeline,
      .overlap = in_force.overlap,
      .check = in_force.check,
      .check_bounds = in_force.check_bounds,
      .fast_math = in_force.fast_math,
      .transport = in_force.shared_memory ? "auto" : "mpi",
      .tune = tuning_names.at(static_cast<int>(in_force.tuning)),
      .gpu = backend::in_force().describe_device()};
}

}  // namespace sennit
