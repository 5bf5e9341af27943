#include "ir/print.hpp"

#include <fmt/core.h>

namespace sennit::ir {
namespace {

std::string list(std::span<const Id> ids) {
  std::string text;
  for (const Id id : ids) text += fmt::format("{}%{}", text.empty() ? "" : ", ", id);
  return text;
}

std::string describe(const Instr& instr) {
  const std::string args = list(instr.operands());
  switch (instr.kind) {
    case Kind::Const:
      return with_type(instr.type,
                       [&]<class T>(T) { return fmt::format("{}", from_bits<T>(instr.imm)); });
    case Kind::Number: return fmt::format("number{}", instr.imm);
    case Kind::Size: return fmt::format("size{}", instr.imm);
    case Kind::Check: return "check " + args;
    case Kind::InBounds: return "in bounds " + args;
    case Kind::Subscript: return "subscript " + args;
    case Kind::Index: return fmt::format("index{}", instr.imm);
    case Kind::Apply: return fmt::format("{} {}", name_of(instr.op), args);
    case Kind::Load: return fmt::format("view{}[{}]", instr.imm, args);
    case Kind::Store:
      return fmt::format("view{}[{}] = %{}", instr.imm, list(instr.indices()), instr.args[0]);
    case Kind::Atomic:
      return fmt::format("atomic {} view{}[{}], {}", name_of(instr.atomic), instr.imm,
                         list(instr.indices()), list(instr.operands().first(2)));
    case Kind::Lane: return "lane " + args;
    case Kind::Prefix: return fmt::format("prefix{} {}", instr.imm, args);
    case Kind::Print: return fmt::format("print text{} {}", instr.imm, args);
    case Kind::Var: return instr.is_array() ? fmt::format("array[{}]", instr.imm) : "var " + args;
    case Kind::Accumulator: return fmt::format("accumulator{}", instr.imm);
    case Kind::Read: return "read " + args;
    case Kind::Assign: return "assign " + args;
    case Kind::If: return "if " + args;
    case Kind::Else: return "else";
    case Kind::For: return (instr.is_inner() ? "inner for " : "for ") + args;
    case Kind::Loop: return "loop";
    case Kind::Block: return "block";
    case Kind::End: return "end";
    case Kind::Break: return "break if " + args;
    case Kind::Continue: return "continue if " + args;
    case Kind::Return: return "return if " + args;
  }
  return "?";
}

}  // namespace

std::string to_string(const Kernel& kernel) {
  std::string text;
  std::size_t depth = 0;
  for (Id id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel.body[id];
    if ((instr.kind == Kind::Else || instr.kind == Kind::End) && depth > 0) --depth;
    text.append(2 * depth, ' ');
    if (has_value(instr.kind) || is_variable(instr.kind)) {
      text += fmt::format("%{}: {} = ", id, name_of(instr.type));
    }
    text += describe(instr) + "\n";
    if (opens(instr.kind) || instr.kind == Kind::Else) ++depth;
  }
  return text;
}

}  // namespace sennit::ir
