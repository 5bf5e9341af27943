// A sum, a product or a bitwise reduction is recognised by its operations. A reducer that selects
// can be spelled in too many ways for that, so its body is cut into updates, which are tried on
// sample values.
#include <algorithm>

#include "ir/reduction.hpp"
#include "trace/reducers/iteration.hpp"
#include "trace/reducers/update.hpp"

namespace sennit::trace {
namespace {

using NodeKind = ValueNode::Kind;

/// How many ever longer updates that end at one place are tried.
constexpr int most_cuts = 8;

/// Whether `node`, with the running total as operand `position`, is the reducer's own operation.
bool combines(const ValueNode& node, std::size_t position, ir::Reduction reduction, bool in_scan) {
  const bool is_exact = ir::is_integer(reduction.type) && !in_scan;
  switch (node.op) {
    case Op::Cast:
      // Integers wrap, so the low bits of a wider type serve.
      if (is_exact)
        return ir::is_integer(node.type) && ir::size_of(node.type) >= ir::size_of(reduction.type);
      return ir::is_float(node.type) || ir::is_integer(reduction.type);
    case Op::Sub: return reduction.combine == Combine::Sum && position == 0;
    case Op::Fma: return reduction.combine == Combine::Sum && position == 2;
    case Op::Div: return reduction.combine == Combine::Prod && position == 0 && !is_exact;
    default: return node.op == ir::op_of(reduction);
  }
}

bool only_combines(const Iteration& iteration, std::size_t part, ir::Reduction reduction,
                   bool in_scan) {
  const ValueGraph& graph = iteration.graph;
  std::vector<Id> origin(graph.size(), none);  // the Start or Carried that a node has added to
  for (Id id = 0; id < graph.size(); ++id) {
    const ValueNode& node = graph[id];
    if (node.partials != PartSet{1} << part) continue;
    const auto& args = node.args;
    const auto is_partial = [&](Id arg) { return graph.is_partial(arg); };
    if (node.kind == NodeKind::Start || node.kind == NodeKind::Carried) {
      origin[id] = id;
    } else if (node.kind == NodeKind::Remaining) {
      origin[id] = origin[args[0]];
    } else if (node.kind == NodeKind::AfterLoop) {
      if (origin[args[2]] == args[1] && !is_partial(args[3])) origin[id] = origin[args[0]];
    } else if (node.applies(Op::Select)) {
      if (!is_partial(args[0]) && origin[args[1]] == origin[args[2]]) origin[id] = origin[args[1]];
    } else if (node.kind == NodeKind::Apply && std::ranges::count_if(args, is_partial) == 1) {
      const auto total = std::ranges::find_if(args, is_partial);
      if (combines(node, total - args.begin(), reduction, in_scan)) origin[id] = origin[*total];
    }
  }
  return origin[iteration.ends[part]] == iteration.starts[part];
}

class Prover {
 public:
  Prover(const ValueGraph& graph, const Rule& rule, bool may_restart)
      : graph_(graph), rule_(rule), may_restart_(may_restart) {}

  /// Whether `state` is `base` joined with something that depends on no accumulator.
  bool follows(const Parts& state, const Parts& base) {
    if (state == base) return true;
    if (const auto found = known_.find({state, base}); found != known_.end()) return found->second;
    const bool result = all_are(NodeKind::Remaining, state) ? follows(args_of(state, 0), base)
                        : all_are(NodeKind::AfterLoop, state)
                            ? loop_follows(state) && follows(args_of(state, 0), base)
                            : both_arms_follow(state, base) || last_update_follows(state, base);
    return known_[{state, base}] = result;
  }

 private:
  [[nodiscard]] bool all_are(NodeKind kind, const Parts& state) const {
    return std::ranges::all_of(state, [&](Id id) { return graph_[id].kind == kind; });
  }

  [[nodiscard]] Parts args_of(Parts state, std::size_t position) const {
    for (Id& id : state) id = graph_[id].args[position];
    return state;
  }

  bool loop_follows(const Parts& after) {
    const Parts bounds = args_of(after, 3);
    return bounds.front() == bounds.back() && !graph_.is_partial(bounds.front()) &&
           follows(args_of(after, 2), args_of(after, 1));
  }

  bool both_arms_follow(const Parts& state, const Parts& base) {
    const auto choice = std::ranges::find_if(state, [&](Id id) {
      return graph_[id].applies(Op::Select) && !graph_.is_partial(graph_[id].args[0]);
    });
    if (choice == state.end()) return false;
    const auto arm = [&](int which) {
      Parts taken = state;
      for (Id& id : taken) {
        if (graph_[id].applies(Op::Select) && graph_[id].args[0] == graph_[*choice].args[0])
          id = graph_[id].args[which];
      }
      return taken;
    };
    const auto is_fine = [&](const Parts& taken) {
      const bool restarts = graph_.is_partial(*choice) && !graph_.is_partial(taken[0]);
      return (may_restart_ && restarts) || follows(taken, base);
    };
    return is_fine(arm(1)) && is_fine(arm(2));
  }

  /// Whether samples say enough about this operation on a partial result.
  bool can_sample(Id id) {
    const ValueNode& node = graph_[id];
    if (node.kind == NodeKind::Remaining) return rule_.width() == 1;
    if (node.kind == NodeKind::AfterLoop) return rule_.width() == 1 && loop_follows({id});
    if (node.kind != NodeKind::Apply) return false;
    const auto is_among = [&](std::initializer_list<Op> ops) {
      return std::ranges::count(ops, node.op) > 0;
    };
    if (rule_.reduction.pair == ir::Pair::ComplexProd) {
      return ir::is_float(node.type) &&
             is_among({Op::Cast, Op::Select, Op::Neg, Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Fma});
    }
    if (rule_.reduction.type == Type::Bool && !rule_.locates()) return true;
    return node.type == Type::Bool || is_among({Op::Cast, Op::Select, Op::Min, Op::Max});
  }

  /// Walks back from `state` to each place where all that is left of the accumulators is one
  /// partial result, and tries the code from there on as an update.
  bool last_update_follows(const Parts& state, const Parts& base) {
    std::set<Id> frontier, between;
    const auto reach = [&](Id id) {
      if (graph_.is_partial(id)) frontier.insert(id);
    };
    std::ranges::for_each(state, reach);
    if (frontier.empty()) return passes(cut_update(graph_, rule_, {}, {}, state));
    for (int cuts = 0; cuts < most_cuts && can_sample(*frontier.rbegin());) {
      const Id last = frontier.extract(*frontier.rbegin()).value();
      between.insert(last);
      const std::span args = graph_[last].args;
      std::ranges::for_each(graph_[last].kind == NodeKind::Apply ? args : args.first(1), reach);
      if (frontier.empty()) return false;
      if (frontier.size() != rule_.width()) continue;
      Parts before(frontier.begin(), frontier.end());
      do {
        if (graph_[before.front()].type != rule_.type_of(0) ||
            graph_[before.back()].type != rule_.type_of(before.size() - 1))
          continue;
        ++cuts;
        if (passes(cut_update(graph_, rule_, before, between, state)) && follows(before, base))
          return true;
      } while (std::ranges::next_permutation(before).found);
    }
    return false;
  }

  /// An unrolled loop repeats one update many times.
  bool passes(Update update) {
    for (const auto& [tried, result] : tried_) {
      if (tried == update) return result;
    }
    const bool result = follows_on_samples(update, rule_);
    tried_.emplace_back(std::move(update), result);
    return result;
  }

  const ValueGraph& graph_;
  const Rule& rule_;
  bool may_restart_;
  std::map<std::pair<Parts, Parts>, bool> known_;
  std::vector<std::pair<Update, bool>> tried_;
};

/// Those that cost nothing come first.
std::vector<Rule> candidates_like(Rule rule) {
  if (rule.reduction.pair == ir::Pair::ComplexProd ||
      (rule.reduction.type == Type::Bool && !rule.locates()))
    return {rule};
  std::vector<Rule> rules;
  for (const bool needs_exact_values : {false, true}) {
    for (const Nans nans : {Nans::Ignored, Nans::FirstKept, Nans::LastKept, Nans::Refused}) {
      for (const Tie tie : {Tie::LowestLocation, Tie::First, Tie::Last, Tie::HighestLocation}) {
        rule.needs_exact_values = needs_exact_values;
        rule.nans = nans;
        rule.tie = tie;
        const bool needs_location = tie != Tie::LowestLocation || nans == Nans::LastKept;
        if ((rule.locates() || !needs_location) &&
            (ir::is_float(rule.reduction.type) || !rule.keeps_nans()))
          rules.push_back(rule);
      }
    }
  }
  return rules;
}

}  // namespace

std::optional<Rule> find_rule(const Iteration& iteration, std::span<const ir::Reduction> parts,
                              std::size_t first, bool in_scan) {
  Rule plain{parts[first]};
  const std::size_t width = plain.width();
  plain.second = parts[first + width - 1].type;
  const Combine combine = plain.reduction.combine;
  if (width == 1 && combine != Combine::Min && combine != Combine::Max &&
      plain.reduction.type != Type::Bool) {
    return only_combines(iteration, first, plain.reduction, in_scan) ? std::optional(plain)
                                                                     : std::nullopt;
  }
  const auto own = [&](const std::vector<Id>& nodes) {
    const auto some = std::span(nodes).subspan(first, width);
    return Parts(some.begin(), some.end());
  };
  for (const Rule& rule : candidates_like(plain)) {
    if (Prover(iteration.graph, rule, in_scan).follows(own(iteration.ends), own(iteration.starts)))
      return rule;
  }
  return std::nullopt;
}

bool locates_by_index(const Iteration& iteration, std::size_t part) {
  std::set<Id> seen{iteration.starts[part], iteration.counter};
  for (std::vector<Id> pending{iteration.ends[part]}; !pending.empty();) {
    const Id id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const ValueNode& node = iteration.graph[id];
    if (!node.applies(Op::Select)) return false;
    pending.insert(pending.end(), {node.args[1], node.args[2]});
  }
  return true;
}

}  // namespace sennit::trace
