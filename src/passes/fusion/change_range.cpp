#include "passes/fusion/change_range.hpp"

#include <utility>

#include "ir/rewriter.hpp"

namespace sennit::passes {

// A failed check names its iteration, so a kernel with checks must keep its indices.
std::optional<KernelStep> shifted(KernelStep launch, const ir::Box& range) {
  constexpr std::int64_t greatest_shift = 8;  // a longer one may come from a size
  for (int d = 0; d < range.rank; ++d) {
    std::int64_t shift = 0;
    if (range.extent(d) != launch.range.extent(d) ||
        __builtin_sub_overflow(launch.range.lo[d], range.lo[d], &shift) || shift > greatest_shift ||
        shift < -greatest_shift)
      return std::nullopt;
  }
  if (launch.kernel.has_checks()) return std::nullopt;
  ir::Rewriter out(launch.kernel);
  launch.kernel = out.run([&](Id /*id*/, const Instr& instr) {
    const Id copy = out.add(instr);
    if (instr.kind != Kind::Index || launch.range.lo[instr.imm] == range.lo[instr.imm]) return copy;
    return out.apply(Op::Add,
                     {copy, out.integer(launch.range.lo[instr.imm] - range.lo[instr.imm])});
  });
  launch.range = range;
  return launch;
}

// The order of a reduction depends on its range.
std::optional<KernelStep> widened(KernelStep launch, const ir::Box& range) {
  if (launch.range == range) return launch;
  if (!launch.results.empty()) return std::nullopt;
  const std::vector<Instr> body = std::exchange(launch.kernel.body, {});
  ir::Builder out(launch.kernel);
  Id inside = ir::none;
  const auto require = [&](int d, Op op, std::int64_t bound) {
    const Id index = out.index(d);
    const Id holds = out.apply(op, {index, out.add(launch.add_size(bound, launch.kernel))});
    inside = inside == ir::none ? holds : out.apply(Op::And, {inside, holds});
  };
  for (int d = 0; d < range.rank; ++d) {
    if (launch.range.lo[d] > range.lo[d]) require(d, Op::Ge, launch.range.lo[d]);
    if (launch.range.hi[d] < range.hi[d]) require(d, Op::Lt, launch.range.hi[d]);
  }
  out.add(ir::make(Kind::If, Type::Bool, {inside}));
  std::vector<Id> renamed(body.size());
  ir::rewrite(body, renamed, [&](Id /*id*/, const Instr& instr) { return out.add(instr); });
  out.add(ir::make(Kind::End));
  launch.notes.push_back(fmt::format("{} keeps to its own range behind a guard", launch.name()));
  launch.range = range;
  return launch;
}

std::optional<KernelStep> unrolled(KernelStep launch, int dimension, Id most_instrs) {
  constexpr std::int64_t most_copies = 27;  // the directions of the largest usual lattice
  const ir::Box old = launch.range;
  if (old.extent(dimension) > most_copies || !launch.results.empty() ||
      launch.kernel.has_checks() || old.extent(dimension) * launch.kernel.length() > most_instrs)
    return std::nullopt;
  const std::vector<Instr> body = std::exchange(launch.kernel.body, {});
  ir::Builder out(launch.kernel);
  std::vector<Id> renamed(body.size());
  for (std::int64_t at = old.lo[dimension]; at < old.hi[dimension]; ++at) {
    ir::rewrite(body, renamed, [&](Id /*id*/, const Instr& instr) {
      if (instr.kind != Kind::Index) return out.add(instr);
      const auto d = static_cast<int>(instr.imm);
      return d == dimension ? out.integer(at) : out.index(d > dimension ? d - 1 : d);
    });
  }
  launch.notes.push_back(fmt::format("a dimension of {} is unrolled to fit", launch.name()));
  launch.range = {.rank = --launch.kernel.rank};
  for (int d = 0; d < launch.range.rank; ++d) {
    launch.range.lo[d] = old.lo[d < dimension ? d : d + 1];
    launch.range.hi[d] = old.hi[d < dimension ? d : d + 1];
  }
  return launch;
}

}  // namespace sennit::passes
