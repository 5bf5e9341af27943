#include "trace/reducers/cut_update.hpp"

#include <algorithm>

namespace sennit::trace {
namespace {

using ir::Id;
using ir::Op;
using ir::Type;

class Cutter {
 public:
  Cutter(const ValueGraph& graph, const Rule& rule) : graph_(graph), rule_(rule) {}

  Update cut(const Parts& before, const std::set<Id>& between, const Parts& after) && {
    for (std::size_t k = 0; k < rule_.width(); ++k) {
      const Id input = add_input(rule_.type_of(k));
      if (!before.empty()) copies_[before[k]] = input;
    }
    for (const Id id : after) note_datum(id);
    for (const Id id : between) {
      if (graph_[id].kind != ValueNode::Kind::Apply) continue;
      for (const Id arg : graph_[id].args) note_datum(arg);
    }
    for (const Id id : between) copy(id);
    for (const Id id : after) update_.results.push_back(copy(id));
    return std::move(update_);
  }

 private:
  Id add_input(Type type) { return update_.code.add(ir::make(ir::Kind::Index, type)); }

  [[nodiscard]] Id under_casts(Id id) const {
    while (graph_[id].applies(Op::Cast)) id = graph_[id].args[0];
    return id;
  }

  void note_datum(Id id) {
    if (!graph_.is_partial(id)) data_.insert(under_casts(id));
  }

  /// Whether a node that depends on no accumulator follows from the data, as `x != x` does from x.
  /// Treating it as an input of its own would try combinations that cannot arise.
  bool is_derived(Id id) {
    const ValueNode& node = graph_[id];
    if (node.kind != ValueNode::Kind::Apply) return node.kind == ValueNode::Kind::Const;
    if (const auto found = derived_.find(id); found != derived_.end()) return found->second;
    const auto is_known = [&](Id arg) {
      return data_.contains(under_casts(arg)) || is_derived(under_casts(arg));
    };
    const std::span args = node.args;
    bool derived = false;
    if (node.operand == Type::Bool) {
      derived = std::ranges::any_of(args, is_known);
    } else if (node.op == Op::Select) {
      derived = std::ranges::all_of(args.subspan(1), is_known);
    } else if (ir::is_comparison(node.op) || node.op == Op::Min || node.op == Op::Max) {
      derived = std::ranges::all_of(args, is_known);
    }
    return derived_[id] = derived;
  }

  Id copy(Id id) {
    if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
    const ValueNode& node = graph_[id];
    if (node.kind == ValueNode::Kind::Const)
      return copies_[id] = update_.code.add(ir::make(ir::Kind::Const, node.type, {}, node.imm));
    if (!graph_.is_partial(id) && !node.applies(Op::Cast) && !is_derived(id))
      return copies_[id] = add_input(node.type);
    if (node.kind != ValueNode::Kind::Apply) {
      // Passes of a loop, which are known to follow the rule, join in some value.
      const Parts before{copy(node.args[0])};
      return copies_[id] = RuleWriter(rule_, update_.code).join(before, {add_input(node.type)})[0];
    }
    ir::Instr instr = ir::make_apply(node.op, node.type, node.operand, {});
    for (std::size_t k = 0; k < node.args.size(); ++k) instr.args[k] = copy(node.args[k]);
    return copies_[id] = update_.code.add(instr);
  }

  const ValueGraph& graph_;
  const Rule& rule_;
  std::set<Id> data_;
  std::map<Id, bool> derived_;
  std::map<Id, Id> copies_;
  Update update_;
};

}  // namespace

Update cut_update(const ValueGraph& graph, const Rule& rule, const Parts& before,
                  const std::set<Id>& between, const Parts& after) {
  return Cutter(graph, rule).cut(before, between, after);
}

}  // namespace sennit::trace
