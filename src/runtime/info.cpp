#include "sennit/info.hpp"

#include "backend/cpu/compile.hpp"
#include "support/settings.hpp"

namespace sennit {

SystemInfo system_info() {
  const Settings& in_force = settings();
  return {.version = SENNIT_VERSION,
          .backend = in_force.backend == BackendKind::Cpu ? "cpu" : "reference",
          .cpu = backend::cpu::host_cpu_name(),
          .vector_bits = in_force.vector_bits,
          .threads = in_force.threads,
          .cache_dir = in_force.cache_dir,
          .fuse = in_force.fuse,
          .pipeline = in_force.pipeline,
          .overlap = in_force.overlap,
          .check = in_force.check,
          .transport = in_force.shared_memory ? "auto" : "mpi",
          .tune = tuning_names.at(static_cast<int>(in_force.tuning))};
}

}  // namespace sennit
