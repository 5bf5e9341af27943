// Over an array of shape (n, 3), each row would fill under half a vector. If the last index runs on
// past the end of its row, it reaches the very elements that the next rows would.
#include <algorithm>
#include <cstdlib>

#include "passes/strategy/cost.hpp"

namespace sennit::passes {
namespace {

/// Longer rows lose little at their ends.
constexpr std::int64_t most_vectors_in_row = 16;

/// The first dimension from which on every index of the range only offsets addresses.
int first_only_in_addresses(const ir::Kernel& kernel) {
  std::vector<int> latest(kernel.body.size(), -1);  // the last dimension that each value depends on
  int first = 0;
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    if (instr.kind == Kind::Index) latest[id] = static_cast<int>(instr.imm);
    const bool offsets = instr.kind == Kind::Apply && instr.type == Type::I64 &&
                         (instr.op == Op::Add || instr.op == Op::Sub);
    const std::size_t values =
        instr.count() - (ir::is_access(instr.kind) ? instr.indices().size() : 0);
    for (const Id arg : instr.operands().first(values)) {
      int& user = offsets ? latest[id] : first;
      user = std::max(user, latest[arg] + (offsets ? 0 : 1));
    }
  }
  return first;
}

}  // namespace

CollapsedRows collapse_rows(const KernelStep& launch, const ir::Analysis& analysis,
                            const CostModel& config) {
  const ir::Kernel& kernel = launch.kernel;
  const int last = launch.range.rank - 1;
  if (last < 0) return {};
  CollapsedRows rows{.length = launch.range.extent(last)};
  const auto is_plain = [](const Instr& instr) {
    return !ir::is_loop(instr.kind) && !ir::is_check(instr.kind);
  };
  // A reduction's order depends on its rows, and a failed check names its iteration.
  if (last == 0 || rows.length < 2 || !config.has_vector_code || !launch.results.empty() ||
      launch.ordering || !std::ranges::all_of(kernel.body, is_plain))
    return rows;
  const std::int64_t long_enough = most_vectors_in_row * vector_lanes(kernel, config);
  const int first = rows.length < long_enough ? first_only_in_addresses(kernel) : last;
  for (int d = last - 1; d >= first && rows.length < long_enough; --d) {
    const auto follows_on = [&](const Access& access) {
      // A gather costs as much for each lane, however long the row.
      const bool gathers =
          std::abs(access.step[last]) > ir::size_of(kernel.body[access.instr].type);
      return access.affine && access.within && !gathers &&
             access.step[d] == rows.length * access.step[last];
    };
    if (!std::ranges::all_of(analysis.accesses, follows_on)) break;
    rows = {rows.dimensions + 1, rows.length * launch.range.extent(d)};
  }
  return rows;
}

}  // namespace sennit::passes
