// Inspectors, as in inspector-executor compilers. They are ordinary launches, so every backend
// runs them.
#include <map>

#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/collisions/colliding_loop.hpp"

namespace sennit::passes {
namespace {

/// Any iteration may set the verdict, and all store the same.
ir::Bits add_verdict(KernelStep& launch, int verdict) {
  const ir::Bits view = add_view(launch, {verdict, {.type = Type::Bool}});
  launch.kernel.views[view].contended = true;
  return view;
}

void set_if(ir::Builder& out, Id condition, ir::Bits verdict) {
  out.add(ir::make(Kind::If, Type::Bool, {condition}));
  out.store(verdict, {}, out.constant(Type::Bool, 1));
  out.add(ir::make(Kind::End));
}

/// Cuts `launch` down to what its stores to the views from `first_new` on need. False if that
/// reads anything that the loop changes as it runs.
bool slice(KernelStep& launch, ir::Bits first_new, const CollidingLoop& loop) {
  ir::Kernel& kernel = launch.kernel;
  const auto is_new = [&](const Instr& instr) {
    return ir::is_access(instr.kind) && instr.imm >= first_new;
  };
  std::vector<bool> dropped;
  dropped.reserve(kernel.body.size());
  for (const Instr& instr : kernel.body) dropped.push_back(!is_new(instr));
  ir::keep_needed_checks(kernel, dropped);
  ir::remove_dead_code(kernel, dropped);
  if (std::ranges::any_of(kernel.body, [&](const Instr& instr) {
        return instr.kind == Kind::Accumulator ||
               (ir::is_access(instr.kind) && !is_new(instr) && loop.facts.is_written(instr.imm));
      }))
    return false;
  kernel.reductions.clear();
  kernel.join = {};
  kernel.scan = ir::Scan::None;
  launch.results.clear();
  launch.site = every_site;
  launch.sites.clear();
  launch.drop_unused_arguments();
  return true;
}

bool is_independent_given(const CollidingLoop& loop, bool ir::Premises::* premise) {
  ir::Premises premises = loop.premises;
  premises.*premise = true;
  return ir::find_collisions(loop.facts, loop.accesses, premises).found.empty();
}

/// One loop over each list of row starts, as far as the loop may read it.
std::vector<Step> inspect_row_starts(const CollidingLoop& loop, int verdict) {
  std::map<ir::Bits, ir::Interval> reaches;  // by view
  for (const Id load : ir::row_start_loads(loop.facts)) {
    const Instr& instr = loop.launch.kernel.body[load];
    const ir::ValueRange& index = loop.facts.range_of(instr.args[0]);
    const ir::Wide extent = loop.launch.views[instr.imm].layout.extents[0];
    reaches[instr.imm] = reaches[instr.imm].joined(
        {static_cast<std::int64_t>(std::clamp<ir::Wide>(index.least, 0, extent)),
         static_cast<std::int64_t>(std::clamp<ir::Wide>(index.greatest + 1, 0, extent))});
  }
  if (reaches.empty() || !is_independent_given(loop, &ir::Premises::row_starts_rise)) return {};
  std::vector<Step> steps;
  for (const auto& [view, reach] : reaches) {
    if (reach.hi - reach.lo < 2) return {};
    KernelStep test = make_companion(loop.launch, {{reach.lo + 1}, {reach.hi}, 1});
    const ir::Bits starts = add_view(test, loop.launch.views[view]);
    ir::Builder out(test.kernel);
    const Id index = out.index(0);
    const Id before = out.load(starts, std::array{out.apply(Op::Sub, {index, out.integer(1)})});
    const Id falls = out.apply(Op::Lt, {out.load(starts, std::array{index}), before});
    const Id is_negative = out.apply(Op::Lt, {before, out.constant(out[before].type, 0)});
    set_if(out, out.apply(Op::Or, {falls, is_negative}), add_verdict(test, verdict));
    steps.emplace_back(std::move(test));
  }
  return steps;
}

/// For a scan whose total is used as an index: looks for an iteration that adds a negative amount.
std::vector<Step> inspect_increments(const CollidingLoop& loop, int verdict) {
  const auto increments = ir::increments_of_totals(loop.facts);
  if (increments.empty() || !is_independent_given(loop, &ir::Premises::totals_rise)) return {};
  KernelStep test = loop.launch;
  const ir::Bits view = add_verdict(test, verdict);
  ir::Rewriter out(test.kernel);
  test.kernel = out.run([&](Id id, const Instr& instr) {
    const auto found = std::ranges::find(increments, id, &std::pair<Id, Id>::first);
    if (found == increments.end()) return out.add(instr);
    const Id increment = out.renamed(found->second);
    set_if(out, out.apply(Op::Lt, {increment, out.constant(out[increment].type, 0)}), view);
    return ir::none;
  });
  if (!slice(test, view, loop)) return {};
  return {std::move(test)};
}

/// The iteration's number, from 1.
Id count_iteration(ir::Rewriter& out, KernelStep& launch, Type type) {
  const auto size = [&](std::int64_t value) {
    return out.add(launch.add_size(value, out.kernel()));
  };
  Id number = out.integer(0);
  for (int d = 0; d < launch.range.rank; ++d) {
    number = out.apply(Op::Mul, {number, size(launch.range.extent(d))});
    number =
        out.apply(Op::Add, {number, out.apply(Op::Sub, {out.index(d), size(launch.range.lo[d])})});
  }
  return out.cast(type, out.apply(Op::Add, {number, out.integer(1)}));
}

/// Each iteration writes its number to a table, wherever the loop would write. Then each looks
/// for another's number, wherever the loop would touch.
std::vector<Step> inspect_elements(const CollidingLoop& loop, int verdict, Schedule& schedule) {
  const KernelStep& launch = loop.launch;
  const Type type =
      launch.range.size() < std::numeric_limits<std::int32_t>::max() ? Type::I32 : Type::I64;
  KernelStep base = launch;
  std::vector<Step> steps;
  std::map<ir::Bits, ir::Bits> tables;  // by view
  const ir::Bits first_new = add_verdict(base, verdict);
  for (const ir::Collision& collision : loop.collisions.found) {
    const ir::ViewBinding& own = launch.views[collision.view];
    const auto overlaps = [&](const ir::ViewBinding& other) { return ir::share_bytes(own, other); };
    if (std::ranges::count_if(launch.views, overlaps) > 1 || !ir::is_one_to_one(own.layout))
      return {};
    const ir::ViewBinding table =
        make_array(schedule, "writers of " + schedule.buffers[own.buffer].label, type,
                   std::span(own.layout.extents).first(own.layout.rank));
    tables[collision.view] = add_view(base, table);
    base.kernel.views.back().contended = true;
    const graph::Loop zeroing = graph::make_fill(table);
    KernelStep fill = make_companion(launch, zeroing.range);
    fill.role = Role::Fill;
    fill.views = zeroing.views;
    fill.kernel = zeroing.body->kernel;
    steps.emplace_back(std::move(fill));
  }
  for (const bool marks : {true, false}) {
    KernelStep pass = base;
    ir::Rewriter out(base.kernel);
    const Id own = count_iteration(out, pass, type);
    pass.kernel = out.run([&](Id /*id*/, const Instr& instr) {
      if (loop.is_involved(instr) && marks && ir::writes(instr.kind))
        out.store(tables.at(instr.imm), instr.indices(), own);
      if (loop.is_involved(instr) && !marks) {
        const Id writer = out.load(tables.at(instr.imm), instr.indices());
        const Id is_written = out.apply(Op::Ne, {writer, out.constant(type, 0)});
        set_if(out, out.apply(Op::And, {is_written, out.apply(Op::Ne, {writer, own})}), first_new);
      }
      return out.add(instr);
    });
    if (!slice(pass, first_new, loop)) return {};
    steps.emplace_back(std::move(pass));
  }
  return steps;
}

}  // namespace

std::optional<Inspector> make_inspector(const CollidingLoop& loop, Schedule& schedule) {
  // A miss of the cache in the table, which the estimate does not count.
  constexpr double cycles_per_table = 4;
  const std::size_t buffers = schedule.buffers.size();
  Inspector inspector{.verdict = schedule.add_flag("iterations collide")};
  inspector.steps = inspect_row_starts(loop, inspector.verdict);
  inspector.is_trivial = !inspector.steps.empty();
  if (inspector.is_trivial) return inspector;
  inspector.steps = inspect_increments(loop, inspector.verdict);
  if (inspector.steps.empty())
    inspector.steps = inspect_elements(loop, inspector.verdict, schedule);
  if (inspector.steps.empty()) {
    schedule.buffers.resize(buffers);
    return std::nullopt;
  }
  for_each_launch<KernelStep>(inspector.steps, [&](const KernelStep& launch) {
    inspector.cycles_each += launch.role == Role::Fill
                                 ? cycles_per_table
                                 : estimate_cost(launch, launch.analyse(), schedule.config).best();
  });
  return inspector;
}

}  // namespace sennit::passes
