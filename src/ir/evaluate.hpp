// What each operation means. Every backend must give these bits.
#pragma once

#include <cstddef>

#include "ir/kernel.hpp"

namespace sennit::ir {

/// Any operation but Cast, on operands of `type`.
Bits evaluate(Op op, Type type, Bits a, Bits b = 0, Bits c = 0);
Bits convert(Bits value, Type from, Type to);

/// Of a Const or an Apply.
Bits evaluate(const Instr& instr, Bits a, Bits b, Bits c);
/// Fills in `values`, by instruction, for Const, Apply and Index. `input(instr)` gives an Index's.
void run_straight_line(std::span<const Instr> code, auto& values, const auto& input) {
  for (std::size_t id = 0; id < code.size(); ++id) {
    const Instr& instr = code[id];
    const auto arg = [&](int k) { return instr.args[k] == none ? 0 : values[instr.args[k]]; };
    values.at(id) =
        instr.kind == Kind::Index ? input(instr) : evaluate(instr, arg(0), arg(1), arg(2));
  }
}
/// What an Atomic leaves in place of `old`.
Bits evaluate_atomic(const Instr& atomic, Bits old, Bits value, Bits expected);
/// Writes a Print's text to standard output.
void print_text(const char* text, Type type, Bits value) noexcept;

/// `format` with a value of each of `types` in its fields. Throws what fmt does.
std::string format_values(std::string_view format, std::span<const Type> types,
                          std::span<const Bits> values);
/// A format that gives `text` as it stands.
std::string as_format(std::string_view text);

Bits load(const std::byte* address, Type type);
void store(std::byte* address, Type type, Bits value);

}  // namespace sennit::ir
