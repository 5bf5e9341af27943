// Two gathers are seen to be alike only once `simplify` has made their indices one value. Merging
// them may in turn make other indices equal.
#include <algorithm>
#include <set>

#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

bool repeats_a_load(const ir::Kernel& kernel) {
  std::set<Instr> loads;
  return std::ranges::any_of(kernel.body, [&](const Instr& instr) {
    return instr.kind == Kind::Load && !loads.insert(instr).second;
  });
}

}  // namespace

void merge_gathers(Resolved& schedule, KernelStep& launch) {
  const auto count_loads = [&] {
    return std::ranges::count(launch.kernel.body, Kind::Load, &Instr::kind);
  };
  while (repeats_a_load(launch.kernel)) {
    const std::ptrdiff_t before = count_loads();
    forward_stores(schedule, launch);
    if (count_loads() == before) return;
    simplify(schedule, launch);
  }
}

}  // namespace sennit::passes
