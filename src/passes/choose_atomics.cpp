#include <algorithm>

#include "ir/reduction.hpp"
#include "passes/cost.hpp"
#include "passes/passes.hpp"

namespace sennit::passes {
namespace {

using ir::Instr;
using ir::Kind;

constexpr double cycles_per_lock = 25;
/// To merge one element of a copy, and set it back.
constexpr double cycles_per_merge = 2;
constexpr std::int64_t max_private_bytes = std::int64_t{256} << 20;

void mark_unused(ir::Kernel& kernel) {
  for (Instr& instr : kernel.body) instr.unused |= instr.kind == Kind::Atomic;
  for (ir::Id id = 0; id < kernel.size(); ++id) {
    for (const ir::Id arg : kernel.body[id].operands())
      kernel.body[arg].unused &= kernel.body[arg].is_array();
  }
}

/// Whether all that the kernel does to the view's bytes is one kind of atomic, whose order is free.
bool can_privatise(const Instr& atomic, const Launch& launch) {
  const ir::ViewBinding& view = launch.views[atomic.imm];
  return ir::reduction_like(atomic) && ir::is_contiguous(view.layout) &&
         std::ranges::all_of(launch.kernel.body, [&](const Instr& other) {
           if (!ir::is_access(other.kind)) return true;
           if (other.imm == atomic.imm) return other.unused && other.atomic == atomic.atomic;
           return launch.views[other.imm].buffer != view.buffer ||
                  !ir::may_share_bytes(view.layout, launch.views[other.imm].layout);
         });
}

}  // namespace

void choose_atomics(Launch& launch, const Config& config) {
  ir::Kernel& kernel = launch.kernel;
  Strategy& strategy = launch.strategy;
  if (!kernel.has(Kind::Atomic) || launch.range.size() == 0) return;
  mark_unused(kernel);
  const bool decided_later = (strategy.cost_depends_on_data || launch.end) && !strategy.serial;
  const int threads = decided_later ? config.threads : strategy.threads;
  const double atomics = estimate_cost(launch, launch.analyse(), config).atomics *
                         static_cast<double>(launch.range.size());
  const double locked_cycles = cycles_per_lock * atomics;

  bool all_private = true;
  std::int64_t elements = 0;
  for (const Instr& instr : kernel.body) {
    if (instr.kind != Kind::Atomic || kernel.views[instr.imm].exclusive || threads == 1) continue;
    const std::int64_t more =
        std::min(launch.views[instr.imm].layout.size(), max_private_bytes) * (threads - 1);
    const bool pays =
        cycles_per_merge * static_cast<double>(elements + more) < locked_cycles / threads &&
        (elements + more) * ir::size_of(instr.type) <=
            (launch.end ? config.core_cache_bytes : max_private_bytes);
    if (pays && kernel.scan == ir::Scan::None && can_privatise(instr, launch)) {
      elements += more;
      kernel.views[instr.imm].exclusive = true;
      strategy.privatised.push_back(static_cast<int>(instr.imm));
    } else {
      all_private = false;
    }
  }
  const double shared =
      (strategy.cycles +
       (all_private ? cycles_per_merge * static_cast<double>(elements) : locked_cycles)) /
      threads;
  if (threads > 1 && (strategy.cost_depends_on_data || shared < strategy.cycles)) return;
  strategy.serial = true;
  strategy.threads = 1;
  strategy.privatised.clear();
  for (ir::ViewParam& view : kernel.views) view.exclusive = true;
}

}  // namespace sennit::passes
