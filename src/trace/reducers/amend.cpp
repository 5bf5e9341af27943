// A MinLoc or MaxLoc that breaks ties by order runs each iteration from the identity, and then
// joins what that gave into the partial result, with the iteration's indices as its *position*.
#include <algorithm>
#include <numeric>

#include "ir/rewriter.hpp"
#include "trace/reducers/check_accumulators.hpp"

namespace sennit::trace {
namespace {

constexpr ir::Reduction position_part{Combine::Custom, Type::I64};

/// A rejoined reducer, as the new kernel has it.
struct Amended {
  const Accumulators* of;
  std::size_t first;
  Rule rule;
  Parts variables;         // its own, and then its position's
  Parts before, position;  // of the iteration being written
  std::size_t first_position = 0;
};

/// The same join, with each part that `amended` makes Custom, and the rules of those.
ir::Join rejoin(const ir::Kernel& raw, std::span<const ir::Reduction> reductions,
                std::span<const Amended> amended) {
  ir::Kernel code;
  std::vector<Id> earlier(reductions.size()), later(earlier), outputs(earlier);
  std::vector<Bits> identities(reductions.size());
  std::vector<std::size_t> were_custom;
  Bits inputs = 0;
  for (std::size_t r = 0; r < reductions.size(); ++r) {
    if (reductions[r].combine != Combine::Custom) continue;
    earlier[r] = code.add(ir::make(Kind::Index, reductions[r].type, {}, inputs++));
    later[r] = code.add(ir::make(Kind::Index, reductions[r].type, {}, inputs++));
    if (r < raw.reductions.size() && raw.reductions[r].combine == Combine::Custom)
      were_custom.push_back(r);
  }
  std::vector<Id> renamed(raw.join.body.size());
  ir::rewrite(raw.join.body, renamed, [&](Id /*id*/, const Instr& instr) {
    return instr.kind != Kind::Index
               ? code.add(instr)
               : (instr.imm % 2 == 0 ? earlier : later)[were_custom[instr.imm / 2]];
  });
  for (std::size_t k = 0; k < were_custom.size(); ++k) {
    outputs[were_custom[k]] = renamed[raw.join.outputs[k]];
    identities[were_custom[k]] = raw.join.identities[k];
  }
  for (const Amended& each : amended) {
    if (each.of->is_nested()) continue;
    const std::size_t width = each.rule.width();
    const auto part = [&](std::size_t k) {
      return k < width ? each.first + k : each.first_position + k - width;
    };
    Parts a, b;
    for (std::size_t k = 0; k < each.variables.size(); ++k) {
      a.push_back(earlier[part(k)]);
      b.push_back(later[part(k)]);
    }
    const Parts joined = RuleWriter(each.rule, code).join(a, b);
    for (std::size_t k = 0; k < joined.size(); ++k) outputs[part(k)] = joined[k];
    for (std::size_t k = 0; k < width; ++k) identities[part(k)] = each.rule.identity(k);
  }
  ir::Join join{.body = std::move(code.body)};
  for (std::size_t r = 0; r < reductions.size(); ++r) {
    if (reductions[r].combine != Combine::Custom) continue;
    join.outputs.push_back(outputs[r]);
    join.identities.push_back(identities[r]);
  }
  return join;
}

class Amender {
 public:
  Amender(const ir::Kernel& raw, std::span<const Amendments> loops) : raw_(raw), rewriter_(raw) {
    for (const Amendments& loop : loops) {
      for (const auto& [first, rule] : loop.rejoined)
        amended_.push_back({&loop.accumulators, first, rule});
      checked_.insert(checked_.end(), loop.checked.begin(), loop.checked.end());
    }
  }

  ir::Kernel run() && {
    // A raw trace opens with its indices and its accumulators.
    const Id last_declared = raw_.rank + static_cast<Id>(raw_.reductions.size()) - 1;
    return rewriter_.run([&](Id id, const Instr& instr) {
      const Id copy = visit(id, instr);
      if (id == last_declared) begin_kernel();
      if (id == raw_.size() - 1) end_kernel();
      return copy;
    });
  }

 private:
  template <class Action>
  void for_loop_at(Id loop, const Action& action) {
    for (Amended& each : amended_) {
      if (each.of->loop == loop) action(each);
    }
  }

  /// A Return must not skip the end of the iteration.
  [[nodiscard]] bool needs_block() const {
    return raw_.has(Kind::Return) && result_.reductions.size() > raw_.reductions.size();
  }

  void begin_kernel() {
    Parts indices(raw_.rank);
    std::iota(indices.begin(), indices.end(), 0);
    for_loop_at(none, [&](Amended& each) { declare(each); });
    for_loop_at(none, [&](Amended& each) { begin_iteration(each, indices, none); });
    if (needs_block()) result_.add(ir::make(Kind::Block));
  }

  void end_kernel() {
    if (needs_block()) result_.add(ir::make(Kind::End));
    for_loop_at(none, [&](Amended& each) { end_iteration(each, none); });
    result_.join = rejoin(raw_, result_.reductions, amended_);
  }

  Id visit(Id id, const Instr& instr) {
    for (const CheckedOperand& operand : checked_) {
      if (operand.instr == id) check(operand, instr.args[operand.position]);
    }
    for_loop_at(id, [&](Amended& each) { declare(each); });
    for (Amended& each : amended_) {
      // An inner loop's first instruction is its Lane.
      if (each.of->end == id) end_iteration(each, rewriter_.renamed(each.of->loop + 1));
    }
    const Id copy = result_.add(instr);
    if (instr.kind == Kind::Lane)
      for_loop_at(id - 1, [&](Amended& each) { begin_iteration(each, {instr.args[0]}, copy); });
    for (const Amended& each : amended_) {
      if (each.of->end == id) join_lanes(each);
    }
    return copy;
  }

  void check(const CheckedOperand& operand, Id value) {
    RuleWriter writer(operand.rule, result_);
    if (operand.for_nan) {
      add_check(
          writer.apply(Op::Eq, {value, value}), value,
          "this minimum or maximum met {}, and as the body is written its result depends on "
          "where that stands. To ignore a NaN, put the accumulator first, as in max(m, x); to "
          "keep it, write numpy.maximum(m, x) or select(isnan(x), x, max(m, x))");
    } else {
      add_check(writer.fits(value), value,
                "an accumulator is compared with {}, which its type cannot hold: give the reducer "
                "the value's type, or convert the value before comparing");
    }
  }

  void add_check(Id condition, Id value, std::string_view message) {
    std::vector<std::string>& messages = result_.messages;
    const Bits which = std::ranges::find(messages, message) - messages.begin();
    if (which == messages.size()) messages.emplace_back(message);
    result_.add(ir::make(Kind::Check, Type::Bool, {condition, value}, which));
  }

  /// The kernel's own accumulators come before anything that is added, so they keep their ids.
  [[nodiscard]] Id own(Id variable) const {
    return raw_.body[variable].kind == Kind::Accumulator ? variable : rewriter_.renamed(variable);
  }

  void declare(Amended& each) {
    for (std::size_t k = 0; k < each.rule.width(); ++k) {
      each.variables.push_back(own(each.of->variables[each.first + k]));
      if (!each.of->is_nested()) result_.reductions[each.first + k].combine = Combine::Custom;
    }
    if (!each.rule.locates()) return;
    if (each.of->is_nested()) {
      each.variables.push_back(result_.add(ir::make(Kind::Var, Type::I64, {}, ir::inner_lanes)));
      return;
    }
    each.first_position = result_.reductions.size();
    for (int d = 0; d < raw_.rank; ++d) {
      each.variables.push_back(
          result_.add(ir::make(Kind::Accumulator, Type::I64, {}, result_.reductions.size())));
      result_.reductions.push_back(position_part);
    }
  }

  /// Copies of what the variables hold: in one lane, if they are a nested reduction's arrays.
  Parts read(const Parts& variables, Id lane) {
    Parts values;
    for (const Id variable : variables) {
      const Type type = result_.body[variable].type;
      values.push_back(result_.add(lane == none ? ir::make_apply(Op::Cast, type, type, {variable})
                                                : ir::make(Kind::Read, type, {variable, lane})));
    }
    return values;
  }

  void write(const Parts& variables, Id lane, const Parts& values) {
    for (std::size_t k = 0; k < values.size(); ++k) {
      const Type type = result_.body[variables[k]].type;
      result_.add(ir::make(Kind::Assign, type, {variables[k], values[k], lane}));
    }
  }

  void begin_iteration(Amended& each, const Parts& indices, Id lane) {
    if (!each.rule.locates()) return;
    each.before = read(each.variables, lane);
    each.position = read(indices, none);
    RuleWriter writer(each.rule, result_);
    write(each.variables, lane,
          {writer.constant(each.rule.type_of(0), each.rule.identity(0)),
           writer.constant(each.rule.type_of(1), each.rule.identity(1))});
  }

  void end_iteration(const Amended& each, Id lane) {
    if (!each.rule.locates()) return;
    RuleWriter writer(each.rule, result_);
    Parts given = read({each.variables[0], each.variables[1]}, lane);
    const Id wins = writer.prefers({each.before[0], each.before[1]}, given);
    given.insert(given.end(), each.position.begin(), each.position.end());
    write(each.variables, lane, writer.choose(wins, given, each.before));
  }

  /// Gives every lane the total, which the reducer's own tree then leaves as it is.
  void join_lanes(const Amended& each) {
    RuleWriter writer(each.rule, result_);
    Parts total = read(each.variables, writer.integer(0));
    for (int lane = 1; lane < ir::inner_lanes; ++lane)
      total = writer.join(total, read(each.variables, writer.integer(lane)));
    total.resize(each.rule.width());
    for (int lane = 0; lane < ir::inner_lanes; ++lane)
      write(each.variables, writer.integer(lane), total);
  }

  const ir::Kernel& raw_;
  ir::Rewriter rewriter_;
  ir::Kernel& result_ = rewriter_.kernel();
  std::vector<Amended> amended_;
  std::vector<CheckedOperand> checked_;
};

}  // namespace

ir::Kernel amend_reductions(const ir::Kernel& raw, std::span<const Amendments> loops,
                            const Source& source) {
  ir::Kernel result = Amender(raw, loops).run();
  if (std::ssize(result.reductions) > detail::max_reductions) {
    fail(source,
         "a loop reduces at most {} values, and a MinLoc or MaxLoc written with a branch takes one "
         "more for each dimension: write m = min(m, {{value, location}}), or split the loop",
         detail::max_reductions);
  }
  return result;
}

}  // namespace sennit::trace
