#include "ir/analysis/prove.hpp"

#include "ir/analysis/presburger.hpp"

namespace sennit::ir {
namespace {

/// Whether isl would know no more of the value than its interval: it is data that no test reads.
bool is_untested_data(const LoopFacts& facts, Id id) {
  const std::vector<Instr>& body = facts.kernel.body;
  const auto source = [&](Id value) {
    while (body[value].kind == Kind::Apply && body[value].op == Op::Cast &&
           !is_float(body[value].operand))
      value = body[value].args[0];
    return facts.canonical(value);
  };
  const Id data = source(id);
  const bool is_from_float = body[data].kind == Kind::Apply && is_float(body[data].operand);
  if (body[data].kind != Kind::Load && !is_from_float) return false;
  return std::ranges::none_of(body, [&](const Instr& instr) {
    return instr.kind == Kind::Apply && is_comparison(instr.op) &&
           (source(instr.args[0]) == data || source(instr.args[1]) == data);
  });
}

/// Whether `earlier` is an operand of `later`, at any remove.
bool feeds(const LoopFacts& facts, Id earlier, Id later) {
  std::vector<bool> needed(later + 1);
  needed[later] = true;
  for (Id id = later; id > earlier; --id) {
    if (!needed[id] || facts.kernel.body[id].kind == Kind::Load) continue;
    for (const Id arg : facts.kernel.body[id].operands()) needed[arg] = true;
  }
  return earlier <= later && needed[earlier];
}

}  // namespace

IndexProof prove_index(const LoopFacts& facts, Id at, Id index, Extent extent) {
  const Wide shortest = extent.value == none ? extent.number : facts.range_of(extent.value).least;
  const ValueRange& range = facts.range_of(index);
  IndexProof proof{range.least >= 0, range.greatest < shortest, range.least >= -shortest};
  if ((proof.is_not_negative && proof.is_below_extent) || is_untested_data(facts, index))
    return proof;
  try {
    Presburger model(facts);
    model.assume(model.reaches(at));
    for (Id id = 0; id < at; ++id) {
      const Instr& instr = facts.kernel.body[id];
      if (instr.kind != Kind::Subscript || !facts.dominates(id, at) || !feeds(facts, id, index))
        continue;
      model.assume(model.value(id).ge_set(model.constant(0)));
      model.assume(model.value(id).lt_set(model.value(instr.args[1])));
    }
    const isl::pw_aff value = model.value(index);
    const isl::pw_aff end =
        extent.value == none ? model.constant(extent.number) : model.value(extent.value);
    proof.is_not_negative =
        proof.is_not_negative || !model.is_possible(value.lt_set(model.constant(0)));
    proof.is_below_extent = proof.is_below_extent || !model.is_possible(value.ge_set(end));
    proof.reaches_start =
        proof.reaches_start || proof.is_not_negative || !model.is_possible(value.lt_set(end.neg()));
  } catch (const isl::exception&) {  // NOLINT(bugprone-empty-catch): what is unproved is checked
  }
  return proof;
}

bool prove_true(const LoopFacts& facts, Id at, Id condition) {
  if (facts.range_of(condition).least != 0) return true;
  const Instr& instr = facts.kernel.body[condition];
  if (instr.kind == Kind::Apply && is_float(instr.operand)) return false;
  try {
    Presburger model(facts);
    const isl::set fails = model.reaches(at).subtract(model.holds(condition));
    return !model.is_possible(fails);
  } catch (const isl::exception&) {
    return false;
  }
}

}  // namespace sennit::ir
