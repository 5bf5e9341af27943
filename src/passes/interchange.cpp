#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "passes/passes.hpp"

namespace sennit::passes {

void interchange(Launch& launch) {
  constexpr std::int64_t least_row = 8;
  const int rank = launch.range.rank;
  const bool order_shows = !launch.results.empty() || !launch.kernel.texts.empty() || launch.end;
  if (!launch.is_compiled() || rank < 2 || order_shows || launch.kernel.has_inner_loop()) return;

  std::array<int, ir::max_rank>
      in_order{};  // by dimension: the accesses that it moves by one element
  std::array<double, ir::max_rank> distance{};
  for (const ir::Access& access : launch.analyse().accesses) {
    for (int d = 0; d < rank; ++d) {
      const std::int64_t step = std::abs(access.step[d]);
      in_order[d] +=
          step > 0 && step <= 2L * ir::size_of(launch.kernel.body[access.instr].type) ? 1 : 0;
      distance[d] += static_cast<double>(step);
    }
  }
  const auto best = static_cast<int>(std::ranges::max_element(in_order) - in_order.begin());
  if (in_order[best] <= in_order[rank - 1] || launch.range.extent(best) < least_row) return;

  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int d) { return std::pair(d == best, -distance[d]); });
  const ir::Box before = launch.range;
  for (int d = 0; d < rank; ++d) {
    launch.range.lo[d] = before.lo[order[d]];
    launch.range.hi[d] = before.hi[order[d]];
  }
  for (ir::Instr& instr : launch.kernel.body) {
    if (instr.kind == ir::Kind::Index)
      instr.imm = std::ranges::find(order, static_cast<int>(instr.imm)) - order.begin();
  }
}

}  // namespace sennit::passes
