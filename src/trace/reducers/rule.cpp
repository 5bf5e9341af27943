#include "trace/reducers/rule.hpp"

#include <limits>

#include "ir/evaluate.hpp"
#include "ir/reduction.hpp"

namespace sennit::trace {

Bits Rule::identity(std::size_t part) const {
  if (reduction.pair == ir::Pair::None) return ir::identity_of(reduction);
  if (!locates()) return ir::convert(part == 0 ? 1 : 0, Type::I64, reduction.type);
  if (part == 1) return ir::convert(std::numeric_limits<std::int64_t>::max(), Type::I64, second);
  return ir::identity_of({seeks_least() ? Combine::Min : Combine::Max, reduction.type});
}

Parts RuleWriter::choose(Id condition, const Parts& then, const Parts& otherwise) {
  Parts chosen;
  for (std::size_t k = 0; k < then.size(); ++k)
    chosen.push_back(apply(Op::Select, {condition, then[k], otherwise[k]}));
  return chosen;
}

Parts RuleWriter::join(const Parts& a, const Parts& b) {
  if (rule_.locates()) return choose(prefers(a, b), b, a);
  if (rule_.reduction.pair == ir::Pair::ComplexProd) {
    const auto product = [&](int j, int k) { return apply(Op::Mul, {a[j], b[k]}); };
    return {apply(Op::Sub, {product(0, 0), product(1, 1)}),
            apply(Op::Add, {product(0, 1), product(1, 0)})};
  }
  // Min and Max keep a NaN that is their first operand.
  const Parts plain{apply(ir::op_of(rule_.reduction), {a[0], b[0]})};
  return rule_.keeps_nans() ? choose(apply(Op::Ne, {b[0], b[0]}), b, plain) : plain;
}

Id RuleWriter::is_empty(const Parts& parts) {
  const auto is_identity = [&](std::size_t k) {
    return apply(Op::Eq, {parts[k], constant(rule_.type_of(k), rule_.identity(k))});
  };
  return apply(Op::And, {is_identity(0), is_identity(1)});
}

Id RuleWriter::is_later(const Parts& b, const Parts& a) {
  Id later = constant(Type::Bool, 1);
  for (std::size_t k = a.size(); k-- > 2;)
    later = apply(Op::Select, {apply(Op::Eq, {b[k], a[k]}), later, apply(Op::Gt, {b[k], a[k]})});
  return later;
}

Id RuleWriter::wins_tie(const Parts& a, const Parts& b, Id later) {
  if (rule_.tie == Tie::LowestLocation) return apply(Op::Lt, {b[1], a[1]});
  const Id wins = rule_.tie == Tie::Last    ? later
                  : rule_.tie == Tie::First ? apply(Op::Not, {later})
                                            : apply(Op::Gt, {b[1], a[1]});
  return apply(Op::And, {apply(Op::Not, {is_empty(b)}), apply(Op::Or, {is_empty(a), wins})});
}

Id RuleWriter::prefers(const Parts& a, const Parts& b) {
  const Id later = is_later(b, a);
  const Id by_value =
      apply(Op::Or, {apply(rule_.seeks_least() ? Op::Lt : Op::Gt, {b[0], a[0]}),
                     apply(Op::And, {apply(Op::Eq, {b[0], a[0]}), wins_tie(a, b, later)})});
  if (!rule_.keeps_nans()) return by_value;
  const Id among_nans = rule_.nans == Nans::LastKept ? later : apply(Op::Not, {later});
  return apply(Op::Select, {apply(Op::Ne, {b[0], b[0]}),
                            apply(Op::Or, {apply(Op::Eq, {a[0], a[0]}), among_nans}), by_value});
}

Id RuleWriter::fits(Id value) {
  const Type wide = (*this)[value].type;
  const Type type = rule_.reduction.type;
  if (ir::is_signed(wide) && ir::is_integer(type) && ir::size_of(wide) > ir::size_of(type)) {
    // An integer beyond the other limit never wins.
    const Bits limit = ir::identity_of({rule_.seeks_least() ? Combine::Max : Combine::Min, type});
    return apply(rule_.seeks_least() ? Op::Ge : Op::Le,
                 {value, constant(wide, ir::convert(limit, type, wide))});
  }
  const Id exact = apply(Op::Eq, {cast(wide, cast(type, value)), value});
  return ir::is_float(wide) ? apply(Op::Or, {exact, apply(Op::Ne, {value, value})}) : exact;
}

}  // namespace sennit::trace
