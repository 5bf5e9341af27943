#include <algorithm>

#include "backend/cpu/plan/code_plan.hpp"
#include "ir/reduction.hpp"
#include "passes/strategy/cost.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr double cycles_per_lock = 25;
/// To merge one element of a copy, and set it back.
constexpr double cycles_per_merge = 2;
constexpr std::int64_t max_private_bytes = std::int64_t{256} << 20;

/// Whether all that the kernel does to the view's bytes is one kind of atomic, whose order is free.
bool can_privatise(const Instr& atomic, const KernelStep& launch) {
  const ir::ViewBinding& view = launch.views[atomic.imm];
  const std::vector<int> uses = launch.kernel.count_uses();
  return ir::reduction_like(atomic) && !ir::needs_its_order(atomic.type, atomic.atomic) &&
         ir::is_contiguous(view.layout) &&
         std::ranges::all_of(launch.kernel.body, [&](const Instr& other) {
           if (!ir::is_access(other.kind)) return true;
           if (other.imm == atomic.imm)
             return other.kind == Kind::Atomic && other.atomic == atomic.atomic &&
                    uses[&other - launch.kernel.body.data()] == 0;
           return !ir::share_bytes(view, launch.views[other.imm]);
         });
}

}  // namespace

void choose_atomics(passes::Costed& schedule, KernelStep& launch) {
  const Config& config = schedule.config;
  const ir::Kernel& kernel = launch.kernel;
  passes::Strategy& strategy = launch.strategy;
  if (!kernel.has(Kind::Atomic) || launch.range.size() == 0 || launch.ordering) return;

  const bool decided_later = (strategy.cost_depends_on_data || launch.end) && !strategy.serial;
  const int threads = decided_later ? config.threads : strategy.threads;
  const double atomics = estimate_cost(launch, launch.analyse(), config).atomics *
                         static_cast<double>(launch.range.size());
  const double locked_cycles = cycles_per_lock * atomics;

  bool all_private = true;
  std::int64_t elements = 0;
  double merging_cycles = 0;
  for (const Instr& instr : kernel.body) {
    if (instr.kind != Kind::Atomic) continue;
    const ir::ViewParam& view = kernel.views[instr.imm];
    const int copies = view.shared ? threads : threads - 1;
    if (view.in_order || copies == 0 ||
        std::ranges::count(strategy.privatised, static_cast<int>(instr.imm)) > 0)
      continue;
    const std::int64_t size = std::min(launch.views[instr.imm].layout.size(), max_private_bytes);
    const double cycles =
        static_cast<double>(size) *
        (cycles_per_merge * copies + (view.shared ? cycles_per_lock / threads : 0));
    const bool pays = merging_cycles + cycles < locked_cycles / threads &&
                      (elements + size * copies) * ir::size_of(instr.type) <=
                          (launch.end ? config.core_cache_bytes : max_private_bytes);
    if (pays && kernel.scan == ir::Scan::None && can_privatise(instr, launch)) {
      elements += size * copies;
      merging_cycles += cycles;
      strategy.privatised.push_back(static_cast<int>(instr.imm));
    } else {
      all_private = false;
    }
  }
  // On one thread, a view that other code shares would still need its locks or its copy.
  const bool any_shared = std::ranges::any_of(kernel.views, &ir::ViewParam::shared);
  const double threaded =
      (strategy.cycles + (all_private ? merging_cycles : locked_cycles)) / threads;
  if (threads > 1 && (any_shared || strategy.cost_depends_on_data || threaded < strategy.cycles))
    return;
  strategy.serial = true;
  strategy.threads = 1;
  if (!any_shared) strategy.privatised.clear();
}

}  // namespace sennit::backend::cpu
