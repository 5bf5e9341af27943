#include "ir/analysis/loop_facts.hpp"

#include <map>
#include <tuple>

namespace sennit::ir {
namespace {

/// Fits no type.
constexpr ValueRange unbounded{-(Wide{1} << 100), Wide{1} << 100};

ValueRange just(Bits bits, Type type) {
  const Wide value = is_signed(type) ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
  return {value, value};
}

ValueRange hull(const ValueRange& a, const ValueRange& b) {
  return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
}

/// Of a function that is monotonic in each operand.
template <class Function>
ValueRange at_corners(const ValueRange& a, const ValueRange& b, const Function& function) {
  const auto [least, greatest] =
      std::minmax({function(a.least, b.least), function(a.least, b.greatest),
                   function(a.greatest, b.least), function(a.greatest, b.greatest)});
  return {least, greatest};
}

Wide product(Wide a, Wide b) {
  Wide result = 0;
  return __builtin_mul_overflow(a, b, &result) ? unbounded.greatest : result;
}

ValueRange truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

ValueRange compared(Op op, const ValueRange& a, const ValueRange& b) {
  const bool apart = a.greatest < b.least || b.greatest < a.least;
  const bool same = a.is_constant() && b.is_constant() && !apart;
  switch (op) {
    case Op::Eq: return truth(same, apart);
    case Op::Ne: return truth(apart, same);
    case Op::Lt: return truth(a.greatest < b.least, a.least >= b.greatest);
    case Op::Le: return truth(a.greatest <= b.least, a.least > b.greatest);
    default: return compared(op == Op::Gt ? Op::Lt : Op::Le, b, a);
  }
}

ValueRange of_bitwise(Op op, Type type, const ValueRange& a, const ValueRange& b) {
  if (type == Type::Bool && op != Op::Xor)
    return at_corners(a, b, [&](Wide x, Wide y) { return op == Op::And ? x & y : x | y; });
  if (op == Op::And && (a.least >= 0 || b.least >= 0)) {
    const auto limit = [](const ValueRange& r) {
      return r.least >= 0 ? r.greatest : unbounded.greatest;
    };
    return {0, std::min(limit(a), limit(b))};
  }
  if (a.least < 0 || b.least < 0) return range_of_type(type);
  const auto bits = std::bit_width(static_cast<Bits>(std::max(a.greatest, b.greatest)));
  return {0, (Wide{1} << bits) - 1};
}

ValueRange of_binary(Op op, Type type, const ValueRange& a, const ValueRange& b) {
  const bool shifts_plainly = ValueRange{0, 8 * size_of(type) - 1}.holds(b);
  switch (op) {
    case Op::Add: return {a.least + b.least, a.greatest + b.greatest};
    case Op::Sub: return {a.least - b.greatest, a.greatest - b.least};
    case Op::Mul: return at_corners(a, b, product);
    case Op::Min: return {std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
    case Op::Max: return {std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
    case Op::Div:
      return b.least > 0 ? at_corners(a, b, [](Wide x, Wide y) { return x / y; }) : unbounded;
    case Op::Mod: {
      const Wide most = std::max({-b.least, b.greatest, Wide{1}}) - 1;
      return {std::clamp<Wide>(a.least, -most, 0), std::clamp<Wide>(a.greatest, 0, most)};
    }
    case Op::Shl:
      return shifts_plainly
                 ? at_corners(a, b, [](Wide x, Wide y) { return product(x, Wide{1} << y); })
                 : unbounded;
    case Op::Shr:
      return shifts_plainly ? at_corners(a, b, [](Wide x, Wide y) { return x >> y; }) : unbounded;
    default: return is_comparison(op) ? compared(op, a, b) : of_bitwise(op, type, a, b);
  }
}

/// As if integers had no limit.
ValueRange of_apply(const Instr& instr, const std::vector<ValueRange>& ranges) {
  if (is_float(instr.operand)) return range_of_type(instr.type);
  const ValueRange& a = ranges[instr.args[0]];
  const ValueRange negated{-a.greatest, -a.least};
  switch (instr.op) {
    case Op::Cast: return instr.type == Type::Bool ? compared(Op::Ne, a, {}) : a;
    case Op::Select:
      return a.is_constant() ? ranges[instr.args[a.least != 0 ? 1 : 2]]
                             : hull(ranges[instr.args[1]], ranges[instr.args[2]]);
    case Op::Neg: return negated;
    case Op::Abs:
      return {std::max({a.least, negated.least, Wide{0}}), std::max(a.greatest, negated.greatest)};
    case Op::Not: {
      const Wide ones = is_signed(instr.type) ? -1 : range_of_type(instr.type).greatest;
      return {ones - a.greatest, ones - a.least};
    }
    default:
      return arity(instr.op) == 2 ? of_binary(instr.op, instr.operand, a, ranges[instr.args[1]])
                                  : unbounded;
  }
}

}  // namespace

ValueRange range_of_type(Type type) {
  if (type == Type::Bool) return {0, 1};
  const Wide count = Wide{1} << (8 * size_of(type));
  return is_signed(type) ? ValueRange{-count / 2, count / 2 - 1} : ValueRange{0, count - 1};
}

LoopFacts::LoopFacts(const Kernel& of, const Box& over, std::span<const ViewBinding> bound,
                     std::span<const KnownNumber> numbers, std::span<const std::int64_t> sizes)
    : kernel(of),
      range(over),
      views(bound),
      nesting(of.body),
      assignments(of.body.size()),
      numbers_(numbers),
      sizes_(sizes),
      ranges_(of.body.size()),
      overflows_(of.body.size()),
      written_(bound.size()) {
  std::vector<bool> stored_to(views.size());
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    if (instr.kind == Kind::Assign) assignments[instr.args[0]].push_back(id);
    if (writes(instr.kind)) stored_to[instr.imm] = true;
  }
  for (std::size_t v = 0; v < views.size(); ++v) {
    for (std::size_t w = 0; w < views.size() && !written_[v]; ++w)
      written_[v] = stored_to[w] && share_bytes(views[v], views[w]);
  }
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    if (!has_value(instr.kind) || is_float(instr.type)) continue;
    const ValueRange found = find_range(id);
    overflows_[id] = !range_of_type(instr.type).holds(found);
    ranges_[id] = overflows_[id] ? range_of_type(instr.type) : found;
  }
  number_values();
}

ValueRange LoopFacts::find_range(Id id) const {
  const Instr& instr = kernel.body[id];
  const auto from_until = [](Wide first, Wide end) {
    return ValueRange{first, std::max(first, end - 1)};
  };
  switch (instr.kind) {
    case Kind::Const: return just(instr.imm, instr.type);
    case Kind::Size: return {sizes_[instr.imm], sizes_[instr.imm]};
    case Kind::Index: return from_until(range.lo[instr.imm], range.hi[instr.imm]);
    case Kind::Lane: return from_until(0, inner_lanes);
    case Kind::Apply: return of_apply(instr, ranges_);
    case Kind::For:
      return from_until(ranges_[instr.args[0]].least, ranges_[instr.args[1]].greatest);
    case Kind::Subscript: return from_until(0, ranges_[instr.args[1]].greatest);
    case Kind::Number:
      if (const KnownNumber& number = numbers_[instr.imm]) return just(*number, instr.type);
      break;
    case Kind::Read:
      if (const auto before = assignments_before(id);
          before && kernel.body[instr.args[0]].kind == Kind::Var) {
        ValueRange all = ranges_[kernel.body[instr.args[0]].args[0]];
        for (const Id assign : *before) all = hull(all, ranges_[kernel.body[assign].args[1]]);
        return all;
      }
      break;
    default: break;
  }
  return range_of_type(instr.type);
}

void LoopFacts::number_values() {
  std::map<std::tuple<Kind, Op, Type, Bits, decltype(Instr::args)>, Id> seen;
  for (Id id = 0; id < kernel.size(); ++id) {
    Instr instr = kernel.body[id];
    if (!is_repeatable(instr)) {
      canonical_.push_back(id);
      continue;
    }
    if (!is_float(instr.type) && ranges_[id].is_constant())
      instr = make(Kind::Const, instr.type, {}, static_cast<Bits>(ranges_[id].least));
    if (instr.kind == Kind::Subscript) instr.imm = 0;
    for (Id& arg : instr.operands()) arg = canonical_[arg];
    const std::tuple key(instr.kind, instr.op, instr.type, instr.imm, instr.args);
    canonical_.push_back(seen.try_emplace(key, id).first->second);
  }
}

std::optional<std::vector<Id>> LoopFacts::assignments_before(Id read) const {
  const Id variable = kernel.body[read].args[0];
  if (kernel.body[variable].is_array()) return std::nullopt;
  std::vector<Id> before;
  for (const Id assign : assignments[variable]) {
    for (Id around = nesting.parent[assign]; around > variable; around = nesting.parent[around]) {
      if (is_loop(kernel.body[around].kind) && around < read) return std::nullopt;
    }
    if (assign < read) before.push_back(assign);
  }
  return before;
}

bool LoopFacts::dominates(Id earlier, Id later) const {
  const Id around = nesting.parent[earlier];
  if (earlier >= later || !encloses(around, later)) return false;
  const Id otherwise = around == none ? none : nesting.target[around];
  return otherwise < earlier || otherwise > later;
}

}  // namespace sennit::ir
