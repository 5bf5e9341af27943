#include "ir/analysis/known_numbers.hpp"

namespace sennit::ir {
namespace {

/// By instruction.
std::vector<bool> divisors_of_indices(const Kernel& kernel) {
  std::vector<bool> from_index(kernel.body.size()), divisors(kernel.body.size());
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    from_index[id] = instr.kind == Kind::Index;
    if (instr.kind != Kind::Apply || instr.type != Type::I64) continue;
    const bool divides = may_divide(instr.op);
    if (divides && from_index[instr.args[0]]) divisors[instr.args[1]] = true;
    if (divides || instr.op == Op::Add || instr.op == Op::Sub || instr.op == Op::Select)
      from_index[id] =
          std::ranges::any_of(instr.operands(), [&](Id arg) { return from_index[arg]; });
  }
  return divisors;
}

/// By instruction: whether its value comes from memory.
std::vector<bool> find_data(const Kernel& kernel) {
  std::vector<bool> is_data(kernel.body.size());
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    is_data[id] = is_access(instr.kind) ||
                  (instr.kind != Kind::For &&
                   std::ranges::any_of(instr.operands(), [&](Id arg) { return is_data[arg]; }));
    if (instr.kind == Kind::Assign && is_data[id]) is_data[instr.args[0]] = true;
  }
  return is_data;
}

/// Whether any access is at other indices than the loop's own, so that a branch may be what keeps
/// it in bounds, or apart from other iterations.
bool has_computed_index(const Kernel& kernel) {
  return std::ranges::any_of(kernel.body, [&](const Instr& instr) {
    const auto is_computed = [&](Id index) { return kernel.body[index].kind != Kind::Index; };
    return checks_index(instr.kind) ||
           (is_access(instr.kind) && std::ranges::any_of(instr.indices(), is_computed));
  });
}

/// Hashes and random numbers are made with Xor and Or, and their seeds change.
bool is_index_arithmetic(const Instr& instr) {
  if (instr.op == Op::Xor || instr.op == Op::Or) return instr.type == Type::Bool;
  return !is_float(instr.operand);
}

}  // namespace

std::vector<int> numbers_in_addresses(const Kernel& kernel) {
  std::vector<bool> used = divisors_of_indices(kernel);
  const std::vector<bool> is_data = find_data(kernel);
  const bool needs_guards = has_computed_index(kernel);
  const bool scans = kernel.scan != Scan::None;  // its running total may be a position
  const auto use = [&](std::span<const Id> values) {
    for (const Id value : values) used[value] = used[value] || !is_float(kernel.body[value].type);
  };
  std::vector<int> numbers;
  for (Id id = kernel.size() - 1; id >= 0; --id) {
    const Instr& instr = kernel.body[id];
    if (is_access(instr.kind)) {
      use(instr.indices());
    } else if (instr.kind == Kind::Number) {
      if (used[id]) numbers.push_back(static_cast<int>(instr.imm));
    } else if (instr.kind == Kind::Apply) {
      const bool tests_data = is_comparison(instr.op) && is_data[id] && !scans;
      if (used[id] && is_index_arithmetic(instr) && !tests_data) use(instr.operands());
    } else if (instr.kind == Kind::Assign) {
      const Instr& variable = kernel.body[instr.args[0]];
      const bool is_total = variable.kind == Kind::Accumulator && scans && needs_guards;
      if (variable.is_array()) use(instr.operands().last(1));
      if (!variable.is_array() && (used[instr.args[0]] || is_total)) use(instr.operands());
    } else if (instr.kind == Kind::If || is_exit(instr.kind)) {
      if (needs_guards) use(instr.operands());
    } else if (instr.kind == Kind::For || checks_index(instr.kind) || used[id]) {
      use(instr.operands());
    }
  }
  return numbers;
}

}  // namespace sennit::ir
