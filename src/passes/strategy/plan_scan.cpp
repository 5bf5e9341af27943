#include <algorithm>
#include <utility>

#include "ir/reduction.hpp"
#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/passes.hpp"
#include "passes/strategy/cost.hpp"
#include "trace/reducers/check_accumulators.hpp"
#include "trace/scan.hpp"

namespace sennit::passes {
namespace {

/// What comes after this instruction may run after `id` has: a loop brings its start round again.
Id first_to_follow(Id id, const ir::Kernel& kernel, const ir::Nesting& nesting) {
  Id first = id;
  for (; id != ir::none; id = nesting.parent[id]) {
    if (ir::is_loop(kernel.body[id].kind)) first = id;
  }
  return first;
}

/// The reduction that gives what each iteration adds. Empty if that cannot be had without the
/// iteration's own stores, or without the result so far.
std::optional<ir::Kernel> contributions_of(KernelStep launch) {
  launch.kernel = with_stores_forwarded(launch);
  ir::Kernel& kernel = launch.kernel;
  const std::size_t scanned = kernel.reductions.size();
  const auto is_replaced_by_shadow = [&](const Instr& instr) {
    return instr.kind == Kind::Accumulator && kernel.scan == ir::Scan::Blocked &&
           instr.imm < scanned;
  };
  std::vector<bool> dropped;
  dropped.reserve(kernel.body.size());
  for (const Instr& instr : kernel.body)
    dropped.push_back(ir::has_effect(instr.kind) || is_replaced_by_shadow(instr));

  ir::keep_needed_checks(kernel, dropped);
  const std::vector<bool> live = ir::find_live(kernel, dropped);
  const ir::Nesting nesting(kernel.body);
  const std::vector<Access> accesses = launch.analyse().accesses;
  for (const Access& load : accesses) {
    const bool sees_own_store = std::ranges::any_of(accesses, [&](const Access& store) {
      return store.write && first_to_follow(store.instr, kernel, nesting) < load.instr &&
             ir::meet_within_iteration(store, load);
    });
    if (live[load.instr] && (load.write || sees_own_store)) return std::nullopt;
  }
  ir::remove_dead_code(kernel, dropped);
  if (std::ranges::any_of(kernel.body, is_replaced_by_shadow)) return std::nullopt;
  for (Instr& instr : kernel.body) {
    if (instr.kind == Kind::Accumulator) instr.imm %= scanned;
  }
  const bool is_exact = std::exchange(kernel.scan, ir::Scan::None) == ir::Scan::Exact;
  if (trace::misused_accumulator(kernel) || (is_exact && !trace::can_regroup(kernel)))
    return std::nullopt;
  return kernel;
}

/// Appends the body of `kernel`, with each accumulator as a Var that starts at `starts[r]`,
/// declared before it all.
std::vector<Id> append_with_vars(ir::Builder& out, const ir::Kernel& kernel,
                                 const std::vector<Id>& starts) {
  std::vector<Id> vars;
  vars.reserve(starts.size());
  for (const Id start : starts) vars.push_back(out.variable(start));
  std::vector<Id> renamed(kernel.body.size());
  ir::rewrite(kernel.body, renamed, [&](Id /*id*/, const Instr& instr) {
    return instr.kind == Kind::Accumulator ? vars[instr.imm] : out.add(instr);
  });
  return vars;
}

/// Each lane works out its contribution, learns what those before it gave, and runs the body from
/// there.
ir::Kernel vector_form(const ir::Kernel& kernel, const ir::Kernel& contributions) {
  ir::Kernel result = kernel;
  result.body.clear();
  ir::Builder out(result);
  std::vector<Id> values;
  values.reserve(kernel.reductions.size());
  for (const ir::Reduction reduction : kernel.reductions)
    values.push_back(out.constant(reduction.type, ir::identity_of(reduction)));
  const std::vector<Id> given = append_with_vars(out, contributions, values);
  for (std::size_t r = 0; r < values.size(); ++r)
    values[r] = out.add(ir::make(Kind::Prefix, kernel.reductions[r].type, {out.read(given[r])}, r));
  append_with_vars(out, kernel, values);
  return result;
}

}  // namespace

void plan_scan(KernelStep& launch, const Config& config) {
  const auto cost_of = [&](const ir::Kernel& kernel) {
    KernelStep other = launch;
    other.kernel = kernel;
    return estimate_cost(other, other.analyse(), config);
  };
  Strategy& strategy = launch.strategy;
  const auto iterations = static_cast<double>(launch.range.size());
  const bool has_inner_loop = launch.kernel.has_inner_loop();
  if (!has_inner_loop) strategy.lanes = 1;
  const Cost in_order = cost_of(launch.kernel);
  double each = in_order.as_scalar +
                (ir::is_float(launch.kernel.reductions[0].type) ? 2 : 0.5);  // it waits on itself
  const auto totals = launch.kernel.scan == ir::Scan::Serial || strategy.serial
                          ? std::nullopt
                          : contributions_of(launch);
  strategy.cycles = each * iterations;
  if (!totals) {
    strategy.serial = true;
    return;
  }
  const Cost first_pass = cost_of(*totals);
  ScanPlan plan{*totals,
                first_pass.as_vector <= first_pass.as_scalar ? vector_lanes(*totals, config) : 1,
                launch.kernel};
  if (launch.kernel.scan == ir::Scan::Exact && !has_inner_loop) {
    ir::Kernel vectorised = vector_form(launch.kernel, *totals);
    if (const double as_vector = cost_of(vectorised).as_vector; as_vector < each) {
      each = as_vector;
      strategy.lanes = vector_lanes(vectorised, config);
      plan.body = std::move(vectorised);
    }
  }
  strategy.cycles = each * iterations;
  strategy.serial = (first_pass.best() + each) / config.threads > 0.9 * each;
  launch.scan_plan = std::make_shared<const ScanPlan>(std::move(plan));
}

}  // namespace sennit::passes
