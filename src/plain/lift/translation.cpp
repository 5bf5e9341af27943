#include "plain/lift/translation.hpp"

#include "ir/rewriter.hpp"
#include "ir/transform/build_ssa.hpp"
#include "ir/transform/dead_code.hpp"
#include "plain/lift/body.hpp"
#include "plain/lift/reducers.hpp"
#include "plain/lift/structure.hpp"
#include "plain/lift/unroll.hpp"
#include "plain/lift/untranslatable.hpp"

namespace sennit::plain {
namespace {

/// Without the views and numbers that it does not use.
LiftedKernel packed(ir::Kernel kernel, const LiftedKernel& all) {
  ir::remove_dead_code(kernel);
  LiftedKernel result;
  const auto place_in = [](auto& list, const auto& item) {
    const auto place = std::ranges::find(list, item) - list.begin();
    if (place == std::ssize(list)) list.push_back(item);
    return static_cast<int>(place);
  };
  for (Instr& instr : kernel.body) {
    if (ir::is_access(instr.kind)) instr.imm = place_in(result.views, all.views[instr.imm]);
    if (instr.kind != Kind::Number) continue;
    NumberSource source = all.numbers[instr.imm];
    if (source.view >= 0) source.view = place_in(result.views, all.views[source.view]);
    instr.imm = place_in(result.numbers, source);
  }
  kernel.views.clear();
  for (const ViewSource& view : result.views)
    kernel.views.push_back({.type = view.type, .rank = 1, .unit_stride = true});
  kernel.numbers = static_cast<int>(result.numbers.size());
  result.body = trace::make_body(std::move(kernel));
  return result;
}

ir::Kernel without_exits(const ir::Kernel& raw) {
  ir::Rewriter out(raw);
  return out.run([&](Id /*id*/, const Instr& instr) {
    return instr.kind == Kind::Return ? ir::none : out.add(instr);
  });
}

/// A reduction that is true if any iteration comes to a Return. It has no other effect.
LiftedKernel make_probe(const ir::Kernel& raw, LiftedKernel all, Translation& translation) {
  // What the probe cannot know is loaded from a view of its own, so that a use of it shows.
  constexpr Id unknown = -2;
  ir::Rewriter out(raw);
  out.kernel().reductions = {{ir::Combine::Or, Type::Bool}};
  const Id found = out.add(ir::make(Kind::Accumulator));
  ir::Kernel kernel = out.run([&](Id /*id*/, const Instr& instr) {
    if (instr.kind == Kind::Store) return ir::none;
    if (instr.kind == Kind::Return) out.assign(found, out.apply(Op::Or, {found, instr.args[0]}));
    if (instr.kind != Kind::Accumulator && instr.kind != Kind::Atomic) return out.add(instr);
    all.views.push_back({unknown, instr.type, true});
    return out.add(ir::make(Kind::Load, instr.type, {out.integer(0)}, all.views.size() - 1));
  });
  LiftedKernel probe = packed(ir::build_ssa(kernel), all);
  if (std::ranges::count(probe.views, unknown, &ViewSource::root) > 0)
    refuse(translation.probe_reason);

  const auto last_exit =
      std::ranges::find(raw.body.rbegin(), raw.body.rend(), Kind::Return, &Instr::kind);
  translation.probe_follows_stores =
      raw.has(Kind::Atomic) || raw.has(Kind::For) || raw.has(Kind::Loop) ||
      std::any_of(last_exit, raw.body.rend(),
                  [](const Instr& instr) { return ir::writes(instr.kind); });
  return probe;
}

/// The checks of a reduction become one more reduction, which tells the caller to run it natively.
ir::Kernel with_checks_reduced(const ir::Kernel& kernel) {
  if (std::ranges::any_of(kernel.body, ir::writes, &Instr::kind))
    refuse("it stores, and a NaN would make its minimum or maximum depend on the order");
  ir::Rewriter out(kernel);
  out.kernel().reductions.push_back({ir::Combine::Or, Type::Bool});
  out.kernel().messages.clear();
  const Id failed = out.add(ir::make(Kind::Accumulator, Type::Bool, {}, kernel.reductions.size()));
  return out.run([&](Id /*id*/, const Instr& instr) {
    if (instr.kind != Kind::Check) return out.add(instr);
    return out.assign(failed,
                      out.apply(Op::Or, {out.read(failed), out.apply(Op::Not, {instr.args[0]})}));
  });
}

void lift(llvm::Function& body, Evaluation& evaluation, Translation& translation) {
  const Loop& loop = *evaluation.loop;
  Uniforms uniforms(body, translation.host, evaluation, translation.changing);
  uniforms.specialise();
  while (unroll_over_accumulator(body, uniforms)) uniforms.specialise();
  translation.probe_reason = cut_unsupported(body);

  ir::Kernel raw{.rank = loop.rank, .is_independent = loop.threads > 1, .keeps_order = true};
  Values values(raw, uniforms);
  Pointers pointers(raw, body.getDataLayout(), uniforms, values);
  Accesses accesses(raw, body, loop, uniforms, values, pointers);
  write_blocks(raw, body, uniforms, values, pointers, accesses);
  raw.numbers = static_cast<int>(values.numbers().size());
  translation.loads = uniforms.loads();
  translation.parts = accesses.parts();

  const LiftedKernel all{nullptr, accesses.views(), values.numbers()};
  if (raw.has(Kind::Return)) translation.probe = make_probe(raw, all, translation);
  raw = with_reducers(without_exits(raw), loop.pattern == Pattern::Scan, translation);
  const ir::Kernel kernel = checked_kernel(std::move(raw));
  translation.may_give_up = kernel.has_checks();
  translation.main = packed(translation.may_give_up ? with_checks_reduced(kernel) : kernel, all);
}

}  // namespace

std::unique_ptr<Translation> translate(Evaluation& evaluation, std::set<int> changing) {
  const Loop& loop = *evaluation.loop;
  auto translation = std::make_unique<Translation>();
  translation->changing = std::move(changing);
  translation->threads = loop.threads;
  translation->scratch_bytes = loop.scratch_bytes;
  translation->refusal =
      with_body(evaluation, [&](llvm::Function& body) { lift(body, evaluation, *translation); });
  if (!translation->refusal.empty()) translation->probe = {};
  std::vector<Id> wanted;
  for (const LiftedKernel* kernel : {&translation->main, &translation->probe}) {
    for (const ViewSource& view : kernel->views) wanted.push_back(view.root);
    for (const NumberSource& number : kernel->numbers) {
      if (number.slot != ir::none) wanted.push_back(number.slot);
    }
  }
  translation->host.finish(wanted);
  return translation;
}

}  // namespace sennit::plain
