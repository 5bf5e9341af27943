// A CPU looks only so many instructions ahead. When those span few cache lines, it waits on memory.

#include <map>

#include "passes/cost.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {

void find_leading_accesses(Launch& launch, const Config& config) {
  constexpr std::size_t least_accesses_to_an_array = 4;
  if (!launch.is_compiled() || launch.strategy.lanes == 1 || launch.kernel.scan != ir::Scan::None)
    return;
  const auto asked = config.knobs.get(launch.site, Knob::Prefetch);
  const std::vector<ir::Access> accesses = launch.analyse().accesses;
  const ir::Nesting nesting(launch.kernel.body);
  std::map<int, const ir::Access*> furthest;  // by buffer
  for (const ir::Access& access : accesses) {
    const bool is_large = access.hull.hi - access.hull.lo > config.cache_bytes / 4;
    const bool streams = launch.kernel.views[launch.kernel.body[access.instr].imm].streaming;
    if (asked.value_or(is_large) == 0 || streams || small_stride(access, launch) == 0 ||
        nesting.parent[access.instr] != ir::none)
      continue;
    const ir::Access*& leader = furthest[access.buffer];
    if (!leader || access.first.lo > leader->first.lo) leader = &access;
  }
  if (!asked && accesses.size() < least_accesses_to_an_array * furthest.size()) return;
  for (const auto& [buffer, leader] : furthest) launch.kernel.leading.push_back(leader->instr);
}

}  // namespace sennit::passes
