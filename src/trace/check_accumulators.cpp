// An accumulator holds one lane's part of one block, so no other use of it means anything.
#include "trace/check_accumulators.hpp"

#include <algorithm>

namespace sennit::trace {
namespace {

using ir::Combine;
using ir::Id;
using ir::Instr;
using ir::Kind;
using ir::Op;

/// How a value depends on the accumulator.
enum class Taint : std::uint8_t {
  None,
  Combined,  // only through the reducer's operation
  Compared,  // through a test, as in `select(x < m, x, m)`
  Changed,
};

std::string_view advice(Combine combine) {
  if (combine == Combine::Sum) return "sum += value";
  if (combine == Combine::Prod) return "product *= value";
  if (combine == Combine::Min) return "m = min(m, value)";
  if (combine == Combine::Max) return "m = max(m, value)";
  if (combine == Combine::And) return "bits &= value";
  if (combine == Combine::Or) return "bits |= value";
  return combine == Combine::Xor ? "bits ^= value" : "to it as its join does";
}

/// Whether `op`, with the running total as operand `position`, is the reducer's own operation.
bool combines(Op op, std::size_t position, Combine combine) {
  switch (op) {
    case Op::Cast: return true;
    case Op::Add: return combine == Combine::Sum;
    case Op::Sub: return combine == Combine::Sum && position == 0;
    case Op::Fma: return combine == Combine::Sum && position == 2;
    case Op::Mul: return combine == Combine::Prod;
    case Op::Div: return combine == Combine::Prod && position == 0;
    case Op::Min: return combine == Combine::Min;
    case Op::Max: return combine == Combine::Max;
    case Op::And: return combine == Combine::And;
    case Op::Or: return combine == Combine::Or;
    case Op::Xor: return combine == Combine::Xor;
    default: return false;
  }
}

class Check {
 public:
  Check(const ir::Kernel& kernel, Id accumulator)
      : body_(kernel.body),
        accumulator_(accumulator),
        reduction_(kernel.reduction_of(body_[accumulator])),
        selects_(reduction_.combine == Combine::Min || reduction_.combine == Combine::Max ||
                 reduction_.type == ir::Type::Bool),
        taints_(body_.size()) {}

  bool passes() {
    taints_[accumulator_] = Taint::Combined;
    for (std::vector<Taint> before; before != taints_;) {
      before = taints_;
      for (Id id = 0; id < std::ssize(body_); ++id) spread(id);
    }
    bool may_be_guarded = false;
    for (const Instr& instr : body_) {
      may_be_guarded = may_be_guarded || instr.kind == Kind::If || ir::is_exit(instr.kind);
      if (!is_allowed(instr, may_be_guarded)) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] Taint worst_operand(const Instr& instr) const {
    Taint worst = Taint::None;
    for (const Id arg : instr.operands()) worst = std::max(worst, taints_[arg]);
    return worst;
  }

  [[nodiscard]] Taint of_apply(const Instr& instr) const {
    const Taint worst = worst_operand(instr);
    if (worst == Taint::None || worst == Taint::Changed) return worst;
    if (selects_) {
      const bool tests = instr.type == ir::Type::Bool || instr.op == Op::Select ||
                         reduction_.type == ir::Type::Bool;
      if (tests) return Taint::Compared;
      return combines(instr.op, 0, reduction_.combine) ? worst : Taint::Changed;
    }
    const auto args = instr.operands();
    const auto tainted = [&](Id arg) { return taints_[arg] != Taint::None; };
    const auto count = std::ranges::count_if(args, tainted);
    const std::size_t position = std::ranges::find_if(args, tainted) - args.begin();
    const bool fine = instr.op == Op::Select
                          ? count == 2 && position == 1
                          : count == 1 && combines(instr.op, position, reduction_.combine);
    return fine ? Taint::Combined : Taint::Changed;
  }

  void spread(Id id) {
    const Instr& instr = body_[id];
    const Id target = instr.kind == Kind::Assign ? instr.args[0] : id;
    if (body_[target].kind == Kind::Accumulator) return;
    const Taint taint = instr.kind == Kind::Apply ? of_apply(instr) : worst_operand(instr);
    taints_[target] = std::max(taints_[target], taint);
  }

  [[nodiscard]] bool is_allowed(const Instr& instr, bool may_be_guarded) const {
    if (reduction_.combine == Combine::Custom)
      return !ir::is_access(instr.kind) || worst_operand(instr) == Taint::None;
    if (instr.kind == Kind::Assign && body_[instr.args[0]].kind == Kind::Accumulator) {
      const Taint value = taints_[instr.args[1]];
      if (instr.args[0] != accumulator_) return value == Taint::None;
      return value == Taint::None ? selects_ && may_be_guarded : value != Taint::Changed;
    }
    const bool steers = instr.kind == Kind::If || ir::is_exit(instr.kind);
    const bool reveals = ir::is_access(instr.kind) || instr.kind == Kind::For;
    return worst_operand(instr) == Taint::None || (!reveals && (!steers || selects_));
  }

  const std::vector<Instr>& body_;
  Id accumulator_;
  ir::Reduction reduction_;
  bool selects_;  // the result is one of the inputs, so comparing and assigning is the operation

  std::vector<Taint> taints_;
};

}  // namespace

void check_accumulators_assigned(const ir::Kernel& raw, const Source& source) {
  for (Id id = 0; id < raw.size(); ++id) {
    if (raw.body[id].kind != Kind::Accumulator) continue;
    const auto is_custom = [&](Id other) {
      return raw.body[other].kind == Kind::Accumulator &&
             raw.reduction_of(raw.body[other]).combine == Combine::Custom;
    };
    const auto uses = [&](const Instr& instr) {
      return std::ranges::count(instr.operands(), id) > 0;
    };
    const auto sets = [&](const Instr& instr) {
      return instr.kind == Kind::Assign &&
             (instr.args[0] == id || (is_custom(id) && is_custom(instr.args[0])));
    };
    if (std::ranges::any_of(raw.body, uses) && std::ranges::none_of(raw.body, sets)) {
      fail(source,
           "the accumulator is copied or read, but never changed: take it by reference, in helpers "
           "and lambdas too, and write {}",
           advice(raw.reductions[raw.body[id].imm].combine));
    }
  }
}

std::optional<ir::Reduction> misused_accumulator(const ir::Kernel& kernel) {
  for (Id id = 0; id < kernel.size(); ++id) {
    if (kernel.body[id].kind != Kind::Accumulator) continue;
    const ir::Reduction reduction = kernel.reduction_of(kernel.body[id]);
    if (!kernel.body[id].is_chosen_by_data() && !Check(kernel, id).passes()) return reduction;
  }
  return std::nullopt;
}

void check_accumulators(const ir::Kernel& kernel, const Source& source) {
  if (const auto reduction = misused_accumulator(kernel)) {
    fail(source,
         "the accumulator of a {} holds a partial result, and may only change by that operation: "
         "write {}{}",
         ir::name_of(reduction->combine), advice(reduction->combine),
         kernel.scan == ir::Scan::None
             ? ""
             : ", where neither the value nor the decision to add it depends on the result so far");
  }
}

}  // namespace sennit::trace
