#include "trace/reducers/value_graph.hpp"

#include "ir/evaluate.hpp"

namespace sennit::trace {

Id ValueGraph::add(const ValueNode& node) {
  const auto [place, is_new] =
      ids_.try_emplace({node.kind, node.type, node.imm, node.op, node.operand, node.args}, size());
  if (is_new) {
    if (tests_index(node)) first_test_.try_emplace(node.args[0], size());
    nodes_.push_back(node);
  }
  return place->second;
}

Id ValueGraph::add_unique(Type type, std::vector<Id> args) {
  nodes_.push_back({.type = type, .args = std::move(args)});
  return size() - 1;
}

Id ValueGraph::constant(Type type, Bits bits) {
  return add({.kind = ValueNode::Kind::Const, .type = type, .imm = bits});
}

Id ValueGraph::apply(Op op, Type type, Type operand, std::vector<Id> args) {
  if (op == Op::Select) return select(args[0], args[1], args[2]);
  if (op == Op::Cast && type == operand) return args[0];
  const ValueNode& first = nodes_[args[0]];
  if (first.kind == ValueNode::Kind::Const && (op == Op::Cast || op == Op::Not))
    return constant(type, ir::evaluate(ir::make_apply(op, type, operand, {}), first.imm, 0, 0));
  return add({ValueNode::Kind::Apply, type, std::move(args), 0, op, operand});
}

Id ValueGraph::plain_select(Id condition, Id then, Id otherwise) {
  if (then == otherwise) return then;
  if (nodes_[condition].kind == ValueNode::Kind::Const)
    return nodes_[condition].imm != 0 ? then : otherwise;
  const Type type = nodes_[then].type;
  return add({ValueNode::Kind::Apply, type, {condition, then, otherwise}, 0, Op::Select, type});
}

/// `bins(k) += x` reads a choice among all bins, and gives bin j `select(k == j, sum, bin j)`. This
/// simplifies the sum for k == j, so that each bin depends on itself alone.
Id ValueGraph::select(Id condition, Id then, Id otherwise) {
  std::map<Id, Id> done;
  if (tests_index(nodes_[condition]))
    return plain_select(condition, assuming(condition, then, done), otherwise);

  // A bin that is set in a branch: the test of the index moves outside the branch's condition.
  for (const bool in_then : {true, false}) {
    const ValueNode arm = nodes_[in_then ? then : otherwise];
    const Id unchanged = in_then ? otherwise : then;
    if (!arm.applies(Op::Select) || !tests_index(nodes_[arm.args[0]]) || arm.args[2] != unchanged)
      continue;
    const Id inner = in_then ? plain_select(condition, arm.args[1], unchanged)
                             : plain_select(condition, unchanged, arm.args[1]);
    return select(arm.args[0], inner, unchanged);
  }
  return plain_select(condition, then, otherwise);
}

bool ValueGraph::tests_index(const ValueNode& node) const {
  return node.applies(Op::Eq) && node.operand == Type::I64 &&
         nodes_[node.args[1]].kind == ValueNode::Kind::Const;
}

/// What `id` comes to where `test` holds.
Id ValueGraph::assuming(Id test, Id id, std::map<Id, Id>& done) {
  const Id index = nodes_[test].args[0];
  if (id < first_test_[index] || nodes_[id].kind != ValueNode::Kind::Apply) return id;
  if (const auto found = done.find(id); found != done.end()) return found->second;
  ValueNode node = nodes_[id];
  if (tests_index(node) && node.args[0] == index) return constant(Type::Bool, id == test ? 1 : 0);
  if (node.op != Op::Select) {
    for (Id& arg : node.args) arg = assuming(test, arg, done);
    return done[id] = add(node);
  }
  const Id condition = assuming(test, node.args[0], done);
  if (nodes_[condition].kind == ValueNode::Kind::Const)
    return done[id] = assuming(test, node.args[nodes_[condition].imm != 0 ? 1 : 2], done);
  const Id then = assuming(test, node.args[1], done);
  return done[id] = plain_select(condition, then, assuming(test, node.args[2], done));
}

void ValueGraph::find_partials() {
  for (bool changed = true; changed;) {
    changed = false;
    for (ValueNode& node : nodes_) {
      PartSet partials = node.kind == ValueNode::Kind::Start ? PartSet{1} << node.imm : 0;
      for (const Id arg : node.args) partials |= nodes_[arg].partials;
      changed = changed || partials != node.partials;
      node.partials = partials;
    }
  }
}

}  // namespace sennit::trace
