#include <map>

#include "ir/reduction.hpp"
#include "ir/rewriter.hpp"
#include "ir/transform/dead_code.hpp"
#include "passes/collisions/colliding_loop.hpp"

namespace sennit::passes {
namespace {

/// A shorter sum of floats gains little, and in order it has the serial loop's very bits.
constexpr std::int64_t least_iterations_reduced = 4096;
constexpr std::size_t most_elements_reduced = 8;

ir::Reduction reduction_for(const ir::Update& update, const ir::Kernel& kernel) {
  return ir::reduction_like({.type = kernel.body[update.store].type, .atomic = update.op})
      .value_or(ir::Reduction{});
}

/// Calls `combine(update, indices, value)` in place of each term of each update.
template <class Combine>
ir::Kernel replace_updates(ir::Rewriter& out, const ir::Kernel& old,
                           std::span<const ir::Update> updates, const Combine& combine) {
  ir::Kernel kernel = out.run([&](Id id, const Instr& instr) {
    const auto update = std::ranges::find(updates, id, &ir::Update::place);
    if (update != updates.end()) {
      const Instr load = out.renamed(old.body[update->load]);
      for (const auto& [term, factor, is_subtracted] : update->terms) {
        Id value = out.cast(load.type, out.renamed(term));
        if (factor != ir::none) value = out.apply(Op::Mul, {value, out.renamed(factor)});
        combine(*update, load, is_subtracted ? out.apply(Op::Neg, {value}) : value);
      }
    }
    return std::ranges::count(updates, id, &ir::Update::store) > 0 ? ir::none : out.add(instr);
  });
  ir::remove_dead_code(kernel);
  return kernel;
}

/// The updates of a view, by the offset of their element, if each has one for the whole loop.
std::map<std::int64_t, std::vector<ir::Update>> by_element(const CollidingLoop& loop,
                                                           ir::Bits view) {
  std::map<std::int64_t, std::vector<ir::Update>> elements;
  for (const ir::Update& update : ir::find_updates(loop.facts, loop.accesses, view)) {
    const Access& store = *std::ranges::find(loop.accesses, update.store, &Access::instr);
    std::vector<ir::Update>& others = elements[store.first.lo];
    if (ir::needs_its_order(loop.launch.views[view].layout.type, update.op) || !store.exact ||
        !store.within || store.step != Footprint().step || loop.is_in_loop(update.store, true) ||
        (!others.empty() && others.front().op != update.op))
      return {};
    others.push_back(update);
  }
  return elements;
}

}  // namespace

KernelStep with_updates_as(UpdateForm form, const KernelStep& launch,
                           std::span<const ir::Update> updates) {
  KernelStep result = launch;
  ir::Rewriter out(launch.kernel);
  result.kernel = replace_updates(
      out, launch.kernel, updates, [&](const ir::Update& update, const Instr& load, Id value) {
        if (form == UpdateForm::Atomic) {
          out.atomic(update.op, load.imm, load.indices(), value);
        } else {
          const Op op = ir::op_of(reduction_for(update, launch.kernel));
          out.store(load.imm, load.indices(), out.apply(op, {out.add(load), value}));
        }
      });
  return result;
}

std::vector<KernelStep> reduce_fixed_elements(const CollidingLoop& loop, Schedule& schedule) {
  const KernelStep& launch = loop.launch;
  if (launch.kernel.scan != ir::Scan::None || launch.kernel.keeps_order ||
      launch.range.size() < least_iterations_reduced)
    return {};
  KernelStep reducing = launch, finishing = make_companion(launch, {});
  ir::Rewriter out(launch.kernel);
  ir::Builder finish(finishing.kernel);
  std::vector<ir::Update> all;
  std::map<Id, Id> accumulators;  // by the update's store
  for (const ir::Collision& collision : loop.collisions.found) {
    const int buffer = launch.views[collision.view].buffer;
    const auto elements = by_element(loop, collision.view);
    if (elements.size() > most_elements_reduced ||
        reducing.results.size() + elements.size() > detail::max_reductions)
      continue;
    for (const auto& [offset, updates] : elements) {
      const ir::Reduction reduction = reduction_for(updates.front(), launch.kernel);
      const ir::ViewBinding total =
          make_array(schedule, schedule.buffers[buffer].label, reduction.type, {});
      const Id accumulator =
          out.add(ir::make(Kind::Accumulator, reduction.type, {}, reducing.results.size()));
      reducing.results.push_back(total.buffer);
      out.kernel().reductions.push_back(reduction);
      for (const ir::Update& update : updates) accumulators[update.store] = accumulator;
      all.insert(all.end(), updates.begin(), updates.end());
      const ir::Bits element =
          add_view(finishing, {buffer, {.offset = offset, .type = reduction.type}});
      const Id old = finish.load(element, {});
      const Id added = finish.load(add_view(finishing, total), {});
      Id result = finish.apply(ir::op_of(reduction), {old, added});
      if (reduction.combine == ir::Combine::Sum) {  // with nothing to add, -0.0 stays
        const Id is_zero = finish.apply(Op::Eq, {added, finish.constant(reduction.type, 0)});
        result = finish.apply(Op::Select, {is_zero, old, result});
      }
      finish.store(element, {}, result);
    }
  }
  if (all.empty()) return {};
  reducing.kernel = replace_updates(
      out, launch.kernel, all, [&](const ir::Update& update, const Instr&, Id value) {
        const Id accumulator = accumulators.at(update.store);
        const Op op = ir::op_of(reduction_for(update, launch.kernel));
        out.assign(accumulator, out.apply(op, {out.read(accumulator), value}));
      });
  reducing.drop_unused_arguments();
  return {std::move(reducing), std::move(finishing)};
}

}  // namespace sennit::passes
