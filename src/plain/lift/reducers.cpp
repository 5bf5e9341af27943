#include "plain/lift/reducers.hpp"

#include "ir/rewriter.hpp"
#include "plain/lift/untranslatable.hpp"
#include "trace/reducers/check_accumulators.hpp"
#include "trace/scan.hpp"

namespace sennit::plain {
namespace {

using ir::Combine;
using ir::Pair;

constexpr const char* no_known_operation =
    "it changes its accumulator by something other than a sum, a product, a bitwise operation, or "
    "a minimum or maximum with at most one location";

trace::Iteration iteration_of(const ir::Kernel& raw) {
  return trace::execute_iteration(raw, trace::accumulators_of(raw), {});
}

/// Each part, followed by any other that depends on it.
std::vector<Id> order_of_parts(const ir::Kernel& raw) {
  const trace::Iteration iteration = iteration_of(raw);
  const auto count = static_cast<Id>(raw.reductions.size());
  const auto depends = [&](Id part, Id on) {
    return part != on && (iteration.graph[iteration.ends[part]].partials >> on & 1) != 0;
  };
  std::vector<Id> order;
  const auto add = [&](Id part) {
    if (std::ranges::count(order, part) == 0) order.push_back(part);
  };
  for (Id first = 0; first < count; ++first) {
    for (Id second = 0; second < count; ++second) {
      if (!depends(second, first)) continue;
      add(first);
      add(second);
    }
  }
  for (Id part = 0; part < count; ++part) add(part);
  return order;
}

ir::Kernel reordered(const ir::Kernel& raw, const std::vector<Id>& order) {
  ir::Rewriter out(raw);
  return out.run([&](Id /*id*/, const Instr& instr) {
    if (instr.kind != Kind::Accumulator) return out.add(instr);
    const Type type = raw.reductions[order[instr.imm]].type;
    out.kernel().reductions[instr.imm].type = type;
    out.add(ir::make(Kind::Accumulator, type, {}, instr.imm));
    return raw.rank + static_cast<Id>(std::ranges::find(order, instr.imm) - order.begin());
  });
}

/// Sets the reductions from `first` on.
trace::Rule find_reducer(const trace::Iteration& iteration, std::vector<ir::Reduction>& parts,
                         std::size_t first, bool scans) {
  const Type type = parts[first].type;
  const bool is_pair = first + 1 < parts.size() &&
                       (iteration.graph[iteration.ends[first + 1]].partials >> first & 1) != 0;
  if (is_pair) {
    for (const Pair pair : {Pair::MinLoc, Pair::MaxLoc, Pair::ComplexProd}) {
      const Type second = parts[first + 1].type;
      if (pair == Pair::ComplexProd ? !ir::is_float(type) || second != type
                                    : !ir::is_integer(second))
        continue;
      parts[first].pair = parts[first + 1].pair = pair;
      if (const auto rule = trace::find_rule(iteration, parts, first, scans)) return *rule;
    }
    refuse(no_known_operation);
  }
  using enum Combine;
  for (const Combine combine : {Sum, Prod, Min, Max, And, Or, Xor}) {
    const bool is_bitwise = combine == And || combine == Or || combine == Xor;
    if (is_bitwise ? ir::is_float(type) : type == Type::Bool) continue;
    parts[first].combine = combine;
    if (const auto rule = trace::find_rule(iteration, parts, first, scans)) return *rule;
  }
  refuse(no_known_operation);
}

void append_join(ir::Join& join, const trace::Rule& rule) {
  ir::Kernel code{.body = std::move(join.body)};
  trace::RuleWriter out(rule, code);
  trace::Parts earlier;
  trace::Parts later;
  for (std::size_t k = 0; k < rule.width(); ++k) {
    const Bits input = 2 * (join.outputs.size() + k);
    earlier.push_back(out.add(ir::make(Kind::Index, rule.type_of(k), {}, input)));
    later.push_back(out.add(ir::make(Kind::Index, rule.type_of(k), {}, input + 1)));
    join.identities.push_back(rule.identity(k));
  }
  std::ranges::copy(out.join(earlier, later), std::back_inserter(join.outputs));
  join.body = std::move(code.body);
}

}  // namespace

ir::Kernel with_reducers(const ir::Kernel& raw, bool scans, Translation& translation) {
  if (raw.reductions.empty()) return raw;
  if (scans && raw.reductions.size() > 1) refuse("it scans several values");
  const std::vector<Id> order = order_of_parts(raw);
  ir::Kernel kernel = reordered(raw, order);
  const std::vector<Part> parts = std::exchange(translation.parts, {});
  for (const Id part : order) translation.parts.push_back(parts[part]);

  const trace::Iteration iteration = iteration_of(kernel);
  for (std::size_t first = 0; first < order.size();) {
    const trace::Rule rule = find_reducer(iteration, kernel.reductions, first, scans);
    append_join(translation.merge, rule);
    if (rule.width() > 1) append_join(kernel.join, {rule.reduction, rule.second});
    translation.shows_order |= rule.locates();
    first += rule.width();
  }
  if (scans) kernel.scan = trace::scan_for(kernel.reductions);
  return kernel;
}

}  // namespace sennit::plain
