#include "backend/backend.hpp"

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cuda/cuda_backend.hpp"
#include "passes/passes.hpp"
#include "support/threads/topology.hpp"

namespace sennit::backend {

const Backend& named(BackendKind kind) {
  if (kind == BackendKind::Cuda) return cuda::cuda_backend();
  return kind == BackendKind::Cpu ? cpu::cpu_backend() : cpu::reference_backend();
}

const Backend& of(const passes::Defaults& defaults) { return named(defaults.backend); }
const Backend& in_force() { return named(backend_in_force()); }

Schedule Backend::make_schedule(const graph::Program& program, Config config) const {
  // A small graph fits any cache, and its first result should not wait for hwloc.
  constexpr std::uint64_t small_bytes = 128 << 10;
  if (program.array_bytes() > small_bytes) {
    config.cache_bytes = Topology::get().last_level_cache_bytes;
    config.core_cache_bytes = Topology::get().core_cache_bytes;
  }
  passes::PassRunner run;
  Schedule schedule = run_late_passes(passes::run_shared_passes(program, config, run), run);
  run.dump("plan_code", schedule,
           [&](const KernelStep& launch) { return describe_code(launch, schedule); });
  return schedule;
}

std::vector<std::int64_t> doubling(std::int64_t first, std::int64_t last, int factor) {
  std::vector<std::int64_t> choices;
  for (; first < last; first *= factor) choices.push_back(first);
  choices.push_back(last);
  return choices;
}

}  // namespace sennit::backend
