#include "ir/print.hpp"

#include <fmt/ranges.h>

namespace sennit::ir {
namespace {

std::string list(std::span<const Id> ids) {
  return ids.empty() ? "" : fmt::format("%{}", fmt::join(ids, ", %"));
}

std::string describe(const Instr& instr) {
  const std::string args = list(instr.operands());
  const std::string name(name_of(instr.kind));
  const auto with_args = [&](const std::string& head) {
    return args.empty() ? head : head + ' ' + args;
  };
  const auto element = [&] { return fmt::format("view{}[{}]", instr.imm, list(instr.indices())); };
  if (instr.is_array())
    return fmt::format("{}array[{}]", instr.is_uninitialised ? "uninitialised " : "", instr.imm);
  if (instr.is_inner())
    return with_args(instr.imm == inner_in_order ? "ordered inner for" : "inner for");
  if (is_exit(instr.kind)) return with_args(name + " if");
  switch (instr.kind) {
    case Kind::Const:
      return with_type(instr.type, [&]<class T>(T) {
        return fmt::format("{}", widened(from_bits<T>(instr.imm)));
      });
    case Kind::Apply: return with_args(std::string(name_of(instr.op)));
    case Kind::Load: return element();
    case Kind::Store: return fmt::format("{} = %{}", element(), instr.args[0]);
    case Kind::Atomic:
      return fmt::format(
          "atomic {} {}, {}", name_of(instr.atomic), element(),
          list(instr.operands().first(instr.atomic == AtomicOp::CompareExchange ? 2 : 1)));
    case Kind::Prefix:
    case Kind::Print:
    case Kind::Accumulator: return with_args(name + std::to_string(instr.imm));
    default: return with_args(is_leaf(instr.kind) ? name + std::to_string(instr.imm) : name);
  }
}

}  // namespace

std::string to_string(const Kernel& kernel, std::size_t depth) {
  std::string text;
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
