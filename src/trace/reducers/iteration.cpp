#include "trace/reducers/iteration.hpp"

#include <algorithm>
#include <ranges>

namespace sennit::trace {
namespace {

/// Keeps opaque nodes of different origin apart.
Bits opaque_tag(Kind origin, Bits which) { return which << 8 | static_cast<Bits>(origin); }

class Executor {
 public:
  Executor(const ir::Kernel& kernel, const Accumulators& accumulators,
           std::span<const NumberFact> facts)
      : kernel_(kernel),
        accumulators_(accumulators),
        facts_(facts),
        first_(accumulators.loop + 1),
        end_(accumulators.is_nested() ? accumulators.end : kernel.size()),
        values_(kernel.body.size(), none),
        part_of_(kernel.body.size(), -1),
        memory_(graph_.add_unique(Type::Bool)) {
    for (std::size_t r = 0; r < accumulators.parts.size(); ++r) {
      const Id variable = accumulators.variables[r];
      part_of_[variable] = static_cast<int>(r);
      values_[variable] = graph_.add(
          {.kind = ValueNode::Kind::Start, .type = accumulators.parts[r].type, .imm = r});
      result_.starts.push_back(values_[variable]);
    }
    variables_ = accumulators.variables;
    for (Id id = first_; id < end_; ++id) {
      const Instr& instr = kernel.body[id];
      if (instr.kind == Kind::Assign) variables_.push_back(instr.args[0]);
    }
    std::ranges::sort(variables_);
    variables_.erase(std::ranges::unique(variables_).begin(), variables_.end());
  }

  Iteration run() && {
    if (accumulators_.is_nested()) result_.counter = value(accumulators_.loop);
    open(Kind::Block, first_);
    for (Id id = first_; id < end_; ++id) visit(id);
    close();
    for (const Id variable : accumulators_.variables) result_.ends.push_back(values_[variable]);
    graph_.find_partials();
    result_.graph = std::move(graph_);
    return std::move(result_);
  }

 private:
  /// The value of each of `variables_` on a path. Empty after an unconditional exit.
  using State = std::optional<std::vector<Id>>;

  struct Exit {
    Id condition;
    State state;
  };

  struct Construct {
    Kind kind;
    Id id;
    Id guard;  // depends on all that decides whether the code in it runs
    State before;
    Id condition = none;  // of the open arm of an If; for a loop, its bounds
    bool has_else = false;
    State after_then;
    std::vector<Exit> leaving, continuing;
    // The rest is for loops.
    State carried;
    Id passes = none;  // depends on all that decides how many there are
    bool returns = false;
  };

  /// A value from outside a nested reduction is opaque.
  Id value(Id id) {
    if (values_[id] == none) values_[id] = graph_.add_unique(kernel_.body[id].type);
    return values_[id];
  }

  std::vector<Id> operands_of(const Instr& instr) {
    std::vector<Id> args;
    for (const Id arg : instr.operands()) args.push_back(value(arg));
    return args;
  }

  Id opaque(const Instr& instr, Bits which, std::vector<Id> args) {
    return graph_.add(
        {.type = instr.type, .args = std::move(args), .imm = opaque_tag(instr.kind, which)});
  }

  Id number(const Instr& instr) {
    if (facts_.empty()) return opaque(instr, instr.imm, {});
    const NumberFact& fact = facts_[instr.imm];
    return fact.is_constant ? graph_.constant(instr.type, fact.value)
                            : opaque(instr, fact.same_as, {});
  }

  void visit(Id id) {
    const Instr& instr = kernel_.body[id];
    if (instr.kind == Kind::Assign) {
      assign(id);
    } else if (instr.kind == Kind::If) {
      open(Kind::If, id, value(instr.args[0]));
    } else if (instr.kind == Kind::Else) {
      begin_else();
    } else if (instr.kind == Kind::Block) {
      open(Kind::Block, id);
    } else if (ir::is_loop(instr.kind)) {
      begin_loop(id);
    } else if (instr.kind == Kind::End) {
      close();
    } else if (ir::is_exit(instr.kind)) {
      leave(instr.kind, value(instr.args[0]));
    } else if (instr.kind != Kind::Accumulator) {
      values_[id] = computed(id);
    }
  }

  Id computed(Id id) {
    const Instr& instr = kernel_.body[id];
    std::vector<Id> args = operands_of(instr);
    switch (instr.kind) {
      case Kind::Const: return graph_.constant(instr.type, instr.imm);
      case Kind::Number: return number(instr);
      case Kind::Index: {
        const Id index = opaque(instr, instr.imm, {});
        if (kernel_.rank == 1) result_.counter = index;
        return index;
      }
      case Kind::Apply:
        if (ir::is_comparison(instr.op) || instr.op == Op::Min || instr.op == Op::Max) {
          result_.uses.push_back({id, 0, args[0], args[1]});
          result_.uses.push_back({id, 1, args[1], args[0]});
        }
        return graph_.apply(instr.op, instr.type, instr.operand, std::move(args));
      case Kind::Var: return instr.is_array() ? opaque(instr, instr.imm, {}) : args[0];
      case Kind::Read:
        return holds_many(instr.args[0]) ? opaque(instr, 0, std::move(args)) : args[0];
      case Kind::Load:
        // Its bounds check can fail, so its indices show.
        result_.effects.push_back(graph_.add_unique(Type::Bool, args));
        args.push_back(memory_);
        return opaque(instr, instr.imm, std::move(args));
      default: break;
    }
    if (ir::writes(instr.kind) || instr.kind == Kind::Print) {
      note_effect(args);
      note_write(instr);
      return graph_.add_unique(instr.type, std::move(args));
    }
    const Id node = opaque(instr, instr.imm, std::move(args));
    // A check counts for what it tests, but not for the branch that it is in.
    if (ir::is_check(instr.kind)) result_.effects.push_back(node);
    return node;
  }

  [[nodiscard]] bool holds_many(Id variable) const {
    return kernel_.body[variable].is_array() && part_of_[variable] < 0;
  }

  /// Any two views may overlap. A scan needs no such care: one that compares runs in order.
  void note_write(const Instr& instr) {
    const bool in_scan = kernel_.scan != ir::Scan::None && !accumulators_.is_nested();
    if (ir::writes(instr.kind) && !in_scan) memory_ = graph_.add_unique(Type::Bool);
  }

  void note_effect(std::vector<Id> causes) {
    for (const Construct& construct : open_) causes.push_back(construct.guard);
    result_.effects.push_back(graph_.add_unique(Type::Bool, std::move(causes)));
  }

  void assign(Id id) {
    const Instr& instr = kernel_.body[id];
    const Id target = instr.args[0];
    if (holds_many(target)) {
      if (target < first_) note_effect({value(instr.args[1]), value(instr.args[2])});
      values_[target] = opaque(instr, 0, operands_of(instr));
      return;
    }
    values_[target] = value(instr.args[1]);
    if (part_of_[target] >= 0)
      result_.uses.push_back({id, 1, values_[target], result_.starts[part_of_[target]]});
  }

  /// Of the variables that outlive `construct`.
  State state_for(Id construct) {
    if (!is_reached_) return std::nullopt;
    std::vector<Id> state;
    state.reserve(variables_.size());
    for (const Id variable : variables_) {
      const bool outlives = variable < construct || part_of_[variable] >= 0;
      state.push_back(outlives ? value(variable) : none);
    }
    return state;
  }

  void resume(const State& state) {
    is_reached_ = state.has_value();
    for (std::size_t k = 0; state && k < state->size(); ++k) {
      if ((*state)[k] != none) values_[variables_[k]] = (*state)[k];
    }
  }

  State merged(Id condition, const State& then, State otherwise) {
    if (!then || !otherwise) return then ? then : otherwise;
    for (std::size_t k = 0; k < then->size(); ++k) {
      Id& node = (*otherwise)[k];
      if (node != (*then)[k]) node = graph_.select(condition, (*then)[k], node);
    }
    return otherwise;
  }

  /// The first exit whose condition holds is the one taken.
  State merged(const std::vector<Exit>& exits, State state) {
    for (const Exit& exit : std::views::reverse(exits))
      state = merged(exit.condition, exit.state, std::move(state));
    return state;
  }

  Construct& open(Kind kind, Id id, Id condition = none) {
    const Id guard = condition == none ? graph_.constant(Type::Bool, 1) : condition;
    return open_.emplace_back(Construct{kind, id, guard, state_for(id), condition});
  }

  void begin_else() {
    Construct& branch = open_.back();
    branch.has_else = true;
    branch.after_then = state_for(branch.id);
    branch.condition = graph_.apply(Op::Not, Type::Bool, Type::Bool, {branch.condition});
    resume(branch.before);
  }

  void close() {
    Construct construct = std::move(open_.back());
    open_.pop_back();
    const State last = state_for(construct.id);
    if (construct.kind == Kind::Block) {
      resume(merged(construct.leaving, last));
    } else if (construct.kind != Kind::If) {
      end_loop(construct, merged(construct.continuing, last));
    } else if (construct.has_else) {
      resume(merged(construct.guard, construct.after_then, last));
    } else {
      resume(merged(construct.guard, last, construct.before));
    }
  }

  /// A Return in a loop is a Break, and then a Return after the loop.
  void leave(Kind kind, Id condition) {
    if (!is_reached_) return;
    const Id always = graph_.constant(Type::Bool, 1);
    Id taken = condition;
    auto target = open_.rbegin();
    for (; !ir::is_loop(target->kind) && (target->kind != Kind::Block || kind != Kind::Return);
         ++target) {
      if (target->kind != Kind::If) continue;
      taken = taken == always
                  ? target->condition
                  : graph_.apply(Op::And, Type::Bool, Type::Bool, {target->condition, taken});
    }
    (kind == Kind::Continue ? target->continuing : target->leaving)
        .push_back({taken, state_for(target->id)});
    target->guard = graph_.add_unique(Type::Bool, {target->guard, taken});
    if (ir::is_loop(target->kind) && kind != Kind::Continue) {
      // It is taken only by a pass that has not gone on to the next.
      for (const Exit& earlier : target->continuing) {
        const Id stays = graph_.apply(Op::Not, Type::Bool, Type::Bool, {earlier.condition});
        taken = graph_.apply(Op::And, Type::Bool, Type::Bool, {stays, taken});
      }
      target->leaving.back().condition = taken;
      graph_.add_argument(target->passes, taken);
      target->returns = target->returns || kind == Kind::Return;
    }
    is_reached_ = condition != always;
  }

  /// Equal for two loops that compute the same. Also lists the variables that the loop carries.
  Bits identify_loop(Id loop, std::vector<Id>& carried) {
    std::vector<Bits> text;
    const auto put = [&](auto... words) { (text.push_back(static_cast<Bits>(words)), ...); };
    std::vector<Id> seen;
    int depth = 0;
    for (Id id = loop; id == loop || depth > 0; ++id) {
      const Instr& instr = kernel_.body[id];
      depth += (ir::opens(instr.kind) ? 1 : 0) - (instr.kind == Kind::End ? 1 : 0);
      note_write(instr);
      put(instr.kind, instr.count(), instr.op, instr.type, memory_);
      put(instr.kind == Kind::Number ? static_cast<Bits>(number(instr)) : instr.imm);
      for (const Id arg : instr.operands()) {
        const bool is_outside = arg < loop || part_of_[arg] >= 0;
        put(is_outside, is_outside ? value(arg) : arg - loop);
        if (!is_outside || !std::ranges::binary_search(variables_, arg)) continue;
        // Two variables that start out equal are still two.
        if (std::ranges::count(seen, arg) == 0) seen.push_back(arg);
        put(std::ranges::find(seen, arg) - seen.begin());
      }
      const Id target = instr.args[0];
      if (instr.kind == Kind::Assign && (target < loop || part_of_[target] >= 0) &&
          std::ranges::count(carried, target) == 0)
        carried.push_back(target);
    }
    return loops_.try_emplace(std::move(text), loops_.size()).first->second;
  }

  void begin_loop(Id id) {
    const Instr& instr = kernel_.body[id];
    std::vector<Id> carried;
    const Bits which = identify_loop(id, carried);
    values_[id] = opaque(instr, which, operands_of(instr));
    Construct& loop = open(instr.kind, id, values_[id]);
    loop.guard = loop.passes = graph_.add_unique(Type::Bool, {values_[id]});
    for (std::size_t k = 0; k < carried.size(); ++k) {
      const Id before = value(carried[k]);
      values_[carried[k]] =
          graph_.add({ValueNode::Kind::Carried, graph_[before].type, {before}, which << 32 | k});
    }
    loop.carried = state_for(id);
  }

  void end_loop(const Construct& loop, State next) {
    if (!loop.before || !loop.carried) return;
    const std::vector<Id>& carried = *loop.carried;
    std::vector<Id> after = *loop.before;
    for (std::size_t k = 0; next && k < after.size(); ++k) {
      if (carried[k] == after[k]) continue;
      graph_.add_argument(carried[k], (*next)[k]);
      (*next)[k] = graph_.add({ValueNode::Kind::Remaining,
                               graph_[carried[k]].type,
                               {(*next)[k]},
                               static_cast<Bits>(carried[k])});
    }
    const State pass = merged(loop.leaving, std::move(next));
    for (std::size_t k = 0; pass && k < after.size(); ++k) {
      if (carried[k] == after[k]) continue;
      after[k] = graph_.add({ValueNode::Kind::AfterLoop,
                             graph_[carried[k]].type,
                             {after[k], carried[k], (*pass)[k], loop.condition}});
    }
    resume(after);
    if (!loop.returns) return;
    std::vector<Id> causes{loop.condition};
    for (const Exit& exit : loop.leaving) causes.push_back(exit.condition);
    leave(Kind::Return, graph_.add({.args = causes, .imm = opaque_tag(Kind::Return, 0)}));
  }

  const ir::Kernel& kernel_;
  const Accumulators& accumulators_;
  std::span<const NumberFact> facts_;
  Id first_, end_;
  ValueGraph graph_;
  std::vector<Id> values_;     // by instruction
  std::vector<int> part_of_;   // by instruction; -1 but for an accumulator
  std::vector<Id> variables_;  // all that are assigned to, in order
  Id memory_;                  // changes with each store
  bool is_reached_ = true;
  std::vector<Construct> open_;
  std::map<std::vector<Bits>, Bits> loops_;
  Iteration result_;
};

}  // namespace

Iteration execute_iteration(const ir::Kernel& kernel, const Accumulators& accumulators,
                            std::span<const NumberFact> facts) {
  return Executor(kernel, accumulators, facts).run();
}

}  // namespace sennit::trace
