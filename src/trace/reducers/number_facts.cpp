#include "trace/reducers/number_facts.hpp"

#include <map>

#include "ir/evaluate.hpp"
#include "ir/reduction.hpp"

namespace sennit::trace {

std::vector<NumberFact> facts_about(const ir::Kernel& raw, std::span<const Bits> numbers) {
  std::vector<NumberFact> facts(numbers.size());
  std::map<Bits, std::size_t> first_with;
  for (const Instr& instr : raw.body) {
    if (instr.kind != Kind::Number) continue;
    const Bits value = numbers[instr.imm];
    const auto starts = [&](Combine combine) {
      return value == ir::identity_of({combine, instr.type});
    };
    const bool is_zero = ir::convert(value, instr.type, Type::Bool) == 0;  // of either sign
    using enum Combine;
    facts[instr.imm] = {first_with.try_emplace(value, instr.imm).first->second,
                        is_zero || starts(Prod) || starts(Min) || starts(Max), value};
  }
  return facts;
}

bool facts_hold(std::span<const NumberFact> facts, std::span<const Bits> numbers) {
  for (std::size_t k = 0; k < facts.size(); ++k) {
    if (numbers[k] != (facts[k].is_constant ? facts[k].value : numbers[facts[k].same_as]))
      return false;
  }
  return true;
}

}  // namespace sennit::trace
