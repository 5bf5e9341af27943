#include "plain/lift/host_program.hpp"

#include <cstring>

#include "ir/evaluate.hpp"

namespace sennit::plain {
namespace {

Bits load_at(std::uintptr_t address, Type type) {
  const auto* bytes = std::bit_cast<const std::byte*>(address);
  if (type != Type::I64 && type != Type::F64) return ir::load(bytes, type);
  Bits bits = 0;
  std::memcpy(&bits, bytes, sizeof bits);
  return bits;
}

bool can_read(std::uintptr_t address, std::size_t bytes, Evaluation& evaluation) {
  constexpr std::uintptr_t page = 4096;
  const auto is_on_its_page = [&](const Evaluation::Read& read) {
    return read.address / page == address / page && address / page == (address + bytes - 1) / page;
  };
  return std::ranges::any_of(evaluation.reads, is_on_its_page) ||
         find_block(address, *evaluation.loop, evaluation.frame, &evaluation.hint)
             .contains(address + bytes - 1) ||
         is_readable(address, bytes);
}

}  // namespace

[[gnu::always_inline]] inline bool HostProgram::step(Id id, Evaluation& evaluation) const {
  const Instr& instr = code.body[id];
  const Loop& loop = *evaluation.loop;
  const auto closure = std::bit_cast<std::uintptr_t>(loop.closure);
  const auto operand = [&](int k) {
    return instr.args[k] == ir::none ? 0 : evaluation.values[instr.args[k]];
  };
  Bits& value = evaluation.values[id];
  switch (instr.kind) {
    case Kind::Const: value = instr.imm; return true;
    case Kind::Size: value = closure; return true;
    case Kind::Index: value = (instr.imm % 2 == 0 ? loop.lo : loop.hi)[instr.imm / 2]; return true;
    case Kind::Number: value = load_at(closure + instr.imm, instr.type); return true;
    case Kind::Apply: value = ir::evaluate(instr, operand(0), operand(1), operand(2)); return true;
    case Kind::InBounds: {
      const Bits least = code.body[instr.args[1]].imm;
      return operand(0) - least <= code.body[instr.args[2]].imm - least;
    }
    default: break;
  }
  const std::uintptr_t address = operand(0) + instr.imm;
  if (address - closure >= loop.closure_bytes) {
    if (instr.kind == Kind::Read && !can_read(address, ir::size_of(instr.type), evaluation))
      return false;
    if (evaluation.pending) evaluation.pending->touch(address, address, false);
    evaluation.reads.push_back({address, id});
  }
  value = load_at(address, instr.type);
  return true;
}

bool HostProgram::catch_up(Evaluation& evaluation) const {
  for (auto id = static_cast<Id>(evaluation.values.size()); id < code.size(); ++id) {
    evaluation.values.push_back(0);
    if (!step(id, evaluation)) return false;
  }
  return true;
}

void HostProgram::finish(std::span<const Id> wanted) {
  std::vector<Id> roots(wanted.begin(), wanted.end());
  std::vector<Id> conditions;
  for (Id id = 0; id < code.size(); ++id) {
    if (code.body[id].kind != Kind::InBounds) continue;
    conditions.push_back(id);
    roots.push_back(code.body[id].args[0]);
  }
  std::ranges::merge(code.sources_of(roots), conditions, std::back_inserter(steps_));
}

bool HostProgram::run(Evaluation& evaluation) const {
  if (evaluation.values.size() < code.body.size()) evaluation.values.resize(code.body.size());
  evaluation.reads.clear();
  return std::ranges::all_of(steps_, [&](Id id) { return step(id, evaluation); });
}

}  // namespace sennit::plain
