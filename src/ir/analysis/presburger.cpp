#include "ir/analysis/presburger.hpp"

#include <fmt/format.h>

#include "ir/analysis/running.hpp"

namespace sennit::ir {
namespace {

/// Some tens of milliseconds. Unlike a time limit, it gives the same answer on every run.
constexpr unsigned long most_isl_steps = 400'000;
/// A longer chain of operations is not index arithmetic.
constexpr int deepest_expression = 64;

isl::pw_aff either(const isl::set& condition, const isl::pw_aff& then,
                   const isl::pw_aff& otherwise) {
  return condition.indicator_function().cond(then, otherwise).coalesce();
}

isl::set compare(Op op, const isl::pw_aff& a, const isl::pw_aff& b) {
  switch (op) {
    case Op::Eq: return a.eq_set(b);
    case Op::Ne: return a.ne_set(b);
    case Op::Lt: return a.lt_set(b);
    case Op::Le: return a.le_set(b);
    case Op::Gt: return a.gt_set(b);
    default: return a.ge_set(b);
  }
}

}  // namespace

Presburger::Presburger(const LoopFacts& facts)
    : owner_(isl_ctx_alloc(), isl_ctx_free),
      facts_(facts),
      body_(facts.kernel.body),
      is_running_(facts.kernel.scan == Scan::None ? std::vector<bool>(body_.size())
                                                  : find_running(facts.kernel)),
      everything_(isl::space::unit(owner_.get()).universe_set()),
      context_(everything_) {
  isl_ctx_set_max_operations(owner_.get(), most_isl_steps);
}

Presburger::Presburger(const LoopFacts& facts, Common common) : Presburger(facts) {
  common_ = common;
  assumes_no_overflow_ = true;
}

isl::pw_aff Presburger::constant(Wide number) {
  const isl::val half(owner_.get(), static_cast<long>(number >> 1));  // a u64 may not fit a long
  return everything_.pw_aff_on_domain(half.mul(2).add(static_cast<long>(number & 1)));
}

isl::pw_aff Presburger::variable(const std::string& name, const ValueRange& range) {
  if (const auto found = variables_.find(name); found != variables_.end()) return found->second;
  const isl::pw_aff made =
      everything_.param_pw_aff_on_domain(isl::manage(isl_id_alloc(owner_.get(), name.c_str(), {})));
  context_ = context_.intersect(made.ge_set(constant(range.least)))
                 .intersect(made.le_set(constant(range.greatest)));
  return variables_.emplace(name, made).first->second;
}

isl::pw_aff Presburger::index(int dimension, int side) {
  if (dimension < common_.dimensions || common_.loop != none) side = 0;
  return variable(fmt::format("i{}_{}", dimension, side),
                  {facts_.range.lo[dimension], facts_.range.hi[dimension] - 1});
}

bool Presburger::is_common(Id id) {
  if (id < common_.loop) return true;
  if (const auto found = is_common_.find(id); found != is_common_.end()) return found->second;
  const Instr& instr = body_[id];
  const bool common =
      instr.kind == Kind::Index
          ? static_cast<int>(instr.imm) < common_.dimensions || common_.loop != none
          : facts_.is_repeatable(instr) &&
                std::ranges::all_of(instr.operands(), [&](Id arg) { return is_common(arg); });
  return is_common_[id] = common;
}

Presburger::Key Presburger::key_of(Id id, int side) {
  id = facts_.canonical(id);
  return {id, side == 0 || is_common(id) ? 0 : 1};
}

isl::pw_aff Presburger::unknown(Id id, int side) {
  const Key key = key_of(id, side);
  if (std::ranges::count(unknowns_, key) == 0) unknowns_.push_back(key);
  return variable(fmt::format("v{}_{}", key.first, key.second),
                  has_value(body_[id].kind) ? facts_.range_of(id) : range_of_type(body_[id].type));
}

isl::pw_aff Presburger::value(Id id, int side) {
  if (facts_.range_of(id).is_constant()) return constant(facts_.range_of(id).least);
  if (body_[id].type == Type::Bool) return holds(id, side).indicator_function();
  const Key key = key_of(id, side);
  if (const auto found = values_.find(key); found != values_.end()) return found->second;
  ++depth_;
  const isl::pw_aff found =
      depth_ > deepest_expression ? unknown(id, side) : find_value(key.first, key.second);
  --depth_;
  return values_.emplace(key, found).first->second;
}

isl::pw_aff Presburger::find_value(Id id, int side) {
  const Instr& instr = body_[id];
  if (instr.kind == Kind::Index) return index(static_cast<int>(instr.imm), side);
  if (instr.kind == Kind::Subscript) {
    const isl::pw_aff given = value(instr.args[0], side);
    return either(given.lt_set(constant(0)), given.add(value(instr.args[1], side)), given);
  }
  if (instr.kind == Kind::Apply) {
    if (const auto found = arithmetic(id, side)) return *found;
  }
  const auto before = instr.kind == Kind::Read ? facts_.assignments_before(id) : std::nullopt;
  if (!before) return unknown(id, side);
  const Id variable = instr.args[0];
  isl::pw_aff latest = body_[variable].kind == Kind::Var ? value(body_[variable].args[0], side)
                                                         : start_of(variable, side);
  for (const Id assign : *before)
    latest = either(reaches(assign, side, variable), value(body_[assign].args[1], side), latest);
  return latest;
}

std::optional<isl::pw_aff> Presburger::arithmetic(Id id, int side) {
  const Instr& instr = body_[id];
  if (is_float(instr.operand)) return std::nullopt;
  const auto arg = [&](int k) { return value(instr.args[k], side); };
  const auto is_fixed = [&](int k) { return facts_.range_of(instr.args[k]).is_constant(); };
  if (facts_.may_overflow(id)) {
    // A scan's total that wrapped round would have left its arrays long before.
    const bool is_wide = size_of(instr.type) >= (is_running_[id] ? 4 : 8);
    const bool is_sum = instr.op == Op::Add || instr.op == Op::Sub;
    const auto is_small = [&](int k) {
      return is_fixed(k) && range_of_type(Type::I32).holds(facts_.range_of(instr.args[k]));
    };
    const bool scales = instr.op == Op::Mul && (is_small(0) || is_small(1));
    if (!assumes_no_overflow_ || !is_wide || !is_signed(instr.type) || !(is_sum || scales))
      return std::nullopt;
  }
  switch (instr.op) {
    case Op::Cast: return arg(0);
    case Op::Select: return either(holds(instr.args[0], side), arg(1), arg(2));
    case Op::Neg: return arg(0).neg();
    case Op::Abs: return arg(0).max(arg(0).neg());
    case Op::Add: return arg(0).add(arg(1));
    case Op::Sub: return arg(0).sub(arg(1));
    case Op::Min: return arg(0).min(arg(1));
    case Op::Max: return arg(0).max(arg(1));
    default: break;
  }
  if (arity(instr.op) != 2) return std::nullopt;
  const bool commutes = instr.op == Op::Mul || is_bitwise(instr.op);
  const int fixed = commutes && is_fixed(0) ? 0 : 1;
  if (!is_fixed(fixed)) return std::nullopt;
  return with_constant(instr.op, commutes ? arg(1 - fixed) : wrapped(instr.args[0], side),
                       facts_.range_of(instr.args[fixed]).least);
}

isl::pw_aff Presburger::wrapped(Id id, int side) {
  if (!assumes_no_overflow_ || !facts_.may_overflow(id) || is_running_[id]) return value(id, side);
  const isl::pw_aff least = constant(range_of_type(body_[id].type).least);
  const isl::val count =
      isl::manage(isl_val_2exp(isl::val(owner_.get(), 8L * size_of(body_[id].type)).release()));
  return value(id, side).sub(least).mod(count).add(least);
}

std::optional<isl::pw_aff> Presburger::with_constant(Op op, const isl::pw_aff& a, Wide b) {
  if (op == Op::Mul) return a.mul(constant(b));
  if (op == Op::Div || op == Op::Mod) {
    if (b <= 0) return std::nullopt;
    return op == Op::Div ? a.tdiv_q(constant(b)) : a.tdiv_r(constant(b));
  }
  constexpr int most_bits = 62;
  if (op == Op::Shl || op == Op::Shr) {
    if (b < 0 || b > most_bits) return std::nullopt;
    return op == Op::Shl ? a.scale(1L << b) : a.scale_down(1L << b).floor();
  }
  // A mask that is one run of ones, or all but one run.
  const Wide run = b < 0 ? ~b : b;
  const Wide lowest = run & -run;
  const Wide beyond = run + lowest;
  if (run == 0 || (beyond & run) != 0 || beyond > Wide{1} << most_bits) return std::nullopt;
  const isl::pw_aff inside = a.mod(static_cast<long>(beyond)).sub(a.mod(static_cast<long>(lowest)));
  isl::pw_aff both = b < 0 ? a.sub(inside) : inside;
  if (op == Op::And) return both;
  return a.add(constant(b)).sub(op == Op::Or ? both : both.scale(2));
}

isl::set Presburger::holds(Id condition, int side) {
  const ValueRange& range = facts_.range_of(condition);
  if (range.is_constant()) return range.least != 0 ? everything_ : everything_.complement();
  const Key key = key_of(condition, side);
  if (const auto found = truths_.find(key); found != truths_.end()) return found->second;
  ++depth_;
  const isl::set found = depth_ > deepest_expression ? unknown(condition, side).gt_set(constant(0))
                                                     : find_truth(key.first, key.second).coalesce();
  --depth_;
  return truths_.emplace(key, found).first->second;
}

isl::set Presburger::find_truth(Id id, int side) {
  const Instr& instr = body_[id];
  if (instr.kind == Kind::Apply && !is_float(instr.operand)) {
    const auto arg = [&](int k) { return holds(instr.args[k], side); };
    if (is_comparison(instr.op) || instr.op == Op::Xor)
      return compare(instr.op == Op::Xor ? Op::Ne : instr.op, value(instr.args[0], side),
                     value(instr.args[1], side));
    if (instr.op == Op::Cast) return value(instr.args[0], side).ne_set(constant(0));
    if (instr.op == Op::Not) return arg(0).complement();
    if (instr.op == Op::And) return arg(0).intersect(arg(1));
    if (instr.op == Op::Or) return arg(0).unite(arg(1));
  }
  const bool is_choice = instr.kind == Kind::Read || instr.op == Op::Select;
  return (is_choice ? find_value(id, side) : unknown(id, side)).gt_set(constant(0));
}

isl::set Presburger::takes_exit(Id exit, Id at, int side, Id from) {
  const Nesting& nesting = facts_.nesting;
  for (Id around = nesting.parent[exit]; !facts_.encloses(around, at);
       around = nesting.parent[around]) {
    if (is_loop(body_[around].kind)) return unknown(exit, side).gt_set(constant(0));  // any pass
  }
  return reaches(exit, side, from).intersect(holds(body_[exit].args[0], side));
}

isl::set Presburger::reaches(Id id, int side, Id from) {
  const Nesting& nesting = facts_.nesting;
  if (const auto found = reached_.find({{id, side}, from}); found != reached_.end())
    return found->second;
  isl::set all = everything_;
  for (Id around = nesting.parent[id]; around > from; around = nesting.parent[around]) {
    const Instr& construct = body_[around];
    if (construct.kind == Kind::If) {
      const bool in_else = nesting.target[around] != none && nesting.target[around] < id;
      const isl::set condition = holds(construct.args[0], side);
      all = in_else ? all.subtract(condition) : all.intersect(condition);
    } else if (construct.kind == Kind::For) {
      all = all.intersect(value(around, side).ge_set(value(construct.args[0], side)))
                .intersect(value(around, side).lt_set(value(construct.args[1], side)));
    }
  }
  for (Id exit = from + 1; exit < id; ++exit) {
    if (is_exit(body_[exit].kind) && facts_.encloses(nesting.target[exit], id))
      all = all.subtract(takes_exit(exit, id, side, from)).coalesce();
  }
  return reached_.emplace(std::pair(Key{id, side}, from), all.coalesce()).first->second;
}

}  // namespace sennit::ir
