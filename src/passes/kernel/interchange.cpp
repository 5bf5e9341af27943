#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "passes/passes.hpp"
#include "passes/strategy/cost.hpp"

namespace sennit::passes {

void interchange(Resolved& /*schedule*/, KernelStep& launch) {
  const int rank = launch.range.rank;
  if (!launch.is_compiled() || rank < 2) return;
  const ir::Analysis analysis = launch.analyse();
  const int best = best_last_dimension(launch, analysis);
  if (best == rank - 1) return;

  std::array<double, ir::max_rank> distance{};
  for (const Access& access : analysis.accesses) {
    for (int d = 0; d < rank; ++d) distance[d] += static_cast<double>(std::abs(access.step[d]));
  }

  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int d) { return std::pair(d == best, -distance[d]); });
  const ir::Box before = launch.range;
  for (int d = 0; d < rank; ++d) {
    launch.recorded_dimensions[d] = order[d];
    launch.range.lo[d] = before.lo[order[d]];
    launch.range.hi[d] = before.hi[order[d]];
  }
  for (Instr& instr : launch.kernel.body) {
    if (instr.kind == Kind::Index)
      instr.imm = std::ranges::find(order, static_cast<int>(instr.imm)) - order.begin();
  }
}

}  // namespace sennit::passes
