// Iterations that each wait for the one before them in a row cannot be the lanes of a vector. But
// rows can, once each is a single iteration with a serial loop in it.
#include <utility>

#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {

void nest_recurrence(Resolved& /*schedule*/, KernelStep& launch) {
  constexpr std::int64_t least_rows = 8;
  const int last = launch.range.rank - 1;
  const Ordering& ordering = launch.ordering;
  ir::Kernel& kernel = launch.kernel;
  if (last < 1 || ordering.carried != 1U << last || ordering.has_parts() ||
      launch.range.extent(last - 1) < least_rows)
    return;
  for (int d = 0; d < last; ++d) {
    if (launch.range.extent(d) > 1 && (ordering.free >> d & 1) == 0) return;
  }
  // A reduction's order, and the iteration that a failed check names, depend on the range.
  if (!launch.results.empty() || kernel.has_checks() || kernel.has(Kind::Atomic) ||
      kernel.has(Kind::Print) || kernel.has_inner_loop() || launch.end)
    return;

  const std::vector<Instr> body = std::exchange(kernel.body, {});
  ir::Builder out(kernel);
  const auto bound = [&](std::int64_t& value) {
    return out.add(launch.add_size(std::exchange(value, 0), kernel));
  };
  const Id counter = out.add(
      ir::make(Kind::For, Type::I64, {bound(launch.range.lo[last]), bound(launch.range.hi[last])}));
  std::vector<Id> renamed(body.size());
  ir::rewrite(body, renamed, [&](Id /*id*/, const Instr& instr) {
    return instr.kind == Kind::Index && std::cmp_equal(instr.imm, last) ? counter : out.add(instr);
  });
  out.add(ir::make(Kind::End));
  launch.range.rank = kernel.rank = last;
  launch.notes.push_back(
      fmt::format("along {}, it runs in order: {}", ir::index_names[last], ordering.why));
  launch.ordering = {};
}

}  // namespace sennit::passes
