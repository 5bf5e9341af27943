#include "trace/reducers/check_accumulators.hpp"

#include <algorithm>

namespace sennit::trace {
namespace {

using ir::Pair;

/// A reducer's name, and how a body should update its accumulator.
struct Usage {
  std::string_view name, update;
};

Usage usage_of(ir::Reduction reduction) {
  if (reduction.pair == Pair::MinLoc) return {"MinLoc", "m = min(m, {value, location})"};
  if (reduction.pair == Pair::MaxLoc) return {"MaxLoc", "m = max(m, {value, location})"};
  const bool is_logical = reduction.type == Type::Bool;
  const Combine combine = reduction.pair == Pair::ComplexProd ? Combine::Prod : reduction.combine;
  const std::string_view name = ir::name_of(combine);
  switch (combine) {
    case Combine::Sum: return {name, "sum += value"};
    case Combine::Prod: return {name, "product *= value"};
    case Combine::Min: return {name, "m = min(m, value)"};
    case Combine::Max: return {name, "m = max(m, value)"};
    case Combine::And:
      return is_logical ? Usage{"LogicalAnd", "all &= value"} : Usage{name, "bits &= value"};
    case Combine::Or:
      return is_logical ? Usage{"LogicalOr", "any |= value"} : Usage{name, "bits |= value"};
    case Combine::Xor: return {name, "bits ^= value"};
    default: return {name, "to it as its join does"};
  }
}

bool is_users_own(ir::Reduction reduction) {
  return reduction.combine == Combine::Custom && reduction.pair == Pair::None;
}

/// The parts that belong with the one at `first`. Users' own reducers are not told apart.
PartSet parts_with(std::span<const ir::Reduction> parts, std::size_t first) {
  if (!is_users_own(parts[first]))
    return PartSet{parts[first].pair == Pair::None ? 1U : 3U} << first;
  PartSet set = 0;
  for (std::size_t r = 0; r < parts.size(); ++r) set |= PartSet{is_users_own(parts[r])} << r;
  return set;
}

/// A body that uses an accumulator and never assigns to it has updated a copy.
void check_assigned(const ir::Kernel& raw, const Accumulators& accumulators, std::size_t first,
                    const Source& source) {
  const PartSet own = parts_with(accumulators.parts, first);
  const auto is_own = [&](Id id) {
    const auto found = std::ranges::find(accumulators.variables, id);
    return found != accumulators.variables.end() &&
           (own >> (found - accumulators.variables.begin()) & 1) != 0;
  };
  bool used = false;
  const Id end = accumulators.is_nested() ? accumulators.end : raw.size();
  for (Id id = accumulators.loop + 1; id < end; ++id) {
    const Instr& instr = raw.body[id];
    if (instr.kind == Kind::Assign && is_own(instr.args[0])) return;
    used = used || std::ranges::any_of(instr.operands(), is_own);
  }
  if (used) {
    fail(source,
         "the accumulator is copied or read, but never changed: take it by reference, in helpers "
         "and lambdas too, and write {}",
         usage_of(accumulators.parts[first]).update);
  }
}

bool goes_through_floats(const ValueGraph& graph, PartSet own) {
  for (Id id = 0; id < graph.size(); ++id) {
    if ((graph[id].partials & own) != 0 && ir::is_float(graph[id].type)) return true;
  }
  return false;
}

class AccumulatorCheck {
 public:
  AccumulatorCheck(const ir::Kernel& raw, const Accumulators& accumulators,
                   std::span<const NumberFact> facts, const Source& source)
      : parts_(accumulators.parts),
        source_(source),
        in_scan_(raw.scan != ir::Scan::None && !accumulators.is_nested()),
        iteration_(execute_iteration(raw, accumulators, facts)) {}

  void check_reducer(std::size_t first, Amendments& amendments) const {
    const PartSet own = parts_with(parts_, first);
    check_not_shown(first, own);
    if (is_users_own(parts_[first])) return;
    const std::optional<Rule> rule = find_rule(iteration_, parts_, first, in_scan_);
    if (!rule) refuse_operation(first, own);
    if (in_scan_) return;  // one that selects gives the serial result as it is
    const bool index_breaks_ties =
        rule->tie == Tie::First && !rule->keeps_nans() && locates_by_index(iteration_, first + 1);
    if (!rule->is_default() && !index_breaks_ties) amendments.rejoined.push_back({first, *rule});
    for (const OperandUse& use : iteration_.uses) {
      const auto add = [&](bool for_nan) {
        const bool is_listed = std::ranges::any_of(amendments.checked, [&](const auto& other) {
          return other.instr == use.instr && other.position == use.position &&
                 other.for_nan == for_nan;
        });
        if (!is_listed) amendments.checked.push_back({use.instr, use.position, *rule, for_nan});
      };
      if (rule->nans == Nans::Refused && may_bring_nan(use, own)) add(true);
      if (rule->needs_exact_values && may_be_narrowed(use, own, *rule)) add(false);
    }
  }

 private:
  [[nodiscard]] bool depends(Id id, PartSet own) const {
    return (iteration_.graph[id].partials & own) != 0;
  }

  void check_not_shown(std::size_t first, PartSet own) const {
    const auto shows = [&](Id id) { return depends(id, own); };
    std::string_view where;
    if (!in_scan_ && std::ranges::any_of(iteration_.effects, shows))
      where = "a store, an index, a print or a check";
    for (std::size_t r = 0; r < parts_.size(); ++r) {
      if ((own >> r & 1) == 0 && shows(iteration_.ends[r])) where = "another accumulator";
    }
    if (where.empty()) return;
    const auto [name, update] = usage_of(parts_[first]);
    fail(source_,
         "the accumulator of a {} holds a partial result, and here {} depends on it: only write "
         "{}, and use the result after the loop",
         name, where, update);
  }

  [[noreturn]] void refuse_operation(std::size_t first, PartSet own) const {
    const ir::Reduction reduction = parts_[first];
    const auto [name, update] = usage_of(reduction);
    if (ir::is_sum_or_product(reduction.combine) && ir::is_integer(reduction.type) && !in_scan_ &&
        goes_through_floats(iteration_.graph, own)) {
      fail(source_,
           "the accumulator of this {} is an integer, so each partial result would lose a float's "
           "fraction: give the reducer a floating type, or convert the value to an integer first",
           name);
    }
    fail(source_,
         "the accumulator of a {} holds a partial result, and may only change by that operation: "
         "write {}{}",
         name, update,
         in_scan_ ? ", where neither the value nor the decision to add it depends on the result "
                    "so far"
                  : "");
  }

  [[nodiscard]] bool may_bring_nan(const OperandUse& use, PartSet own) const {
    const ValueNode& node = iteration_.graph[use.node];
    const bool is_checked_already =
        node.kind == ValueNode::Kind::Start ||
        (depends(use.node, own) && (node.applies(Op::Min) || node.applies(Op::Max)));
    return ir::is_float(node.type) && depends(use.other, own) && !is_checked_already;
  }

  [[nodiscard]] bool may_be_narrowed(const OperandUse& use, PartSet own, const Rule& rule) const {
    const ValueNode& other = iteration_.graph[use.other];
    const bool is_location =
        rule.locates() && other.type == rule.second && !other.applies(Op::Cast);
    return depends(use.other, own) && !depends(use.node, own) && !is_location &&
           other.type != rule.reduction.type && other.type != Type::Bool;
  }

  std::span<const ir::Reduction> parts_;
  const Source& source_;
  bool in_scan_;
  Iteration iteration_;
};

}  // namespace

Accumulators accumulators_of(const ir::Kernel& kernel) {
  Accumulators accumulators;
  for (Id id = 0; id < kernel.size(); ++id) {
    if (kernel.body[id].kind != Kind::Accumulator) continue;
    accumulators.parts.push_back(kernel.reduction_of(kernel.body[id]));
    accumulators.variables.push_back(id);
  }
  return accumulators;
}

Amendments check_accumulators(const ir::Kernel& raw, const Accumulators& accumulators,
                              std::span<const NumberFact> facts, const Source& source) {
  Amendments amendments{accumulators};
  const AccumulatorCheck check(raw, accumulators, facts, source);
  for (std::size_t r = 0; r < accumulators.parts.size(); r += Rule{accumulators.parts[r]}.width()) {
    check_assigned(raw, accumulators, r, source);
    check.check_reducer(r, amendments);
  }
  return amendments;
}

bool misused_accumulator(const ir::Kernel& kernel) {
  const Accumulators accumulators = accumulators_of(kernel);
  const Iteration iteration = execute_iteration(kernel, accumulators, {});
  for (std::size_t r = 0; r < accumulators.parts.size(); ++r) {
    if (!find_rule(iteration, accumulators.parts, r, true)) return true;
  }
  return false;
}

}  // namespace sennit::trace
