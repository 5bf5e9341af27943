// What each operation means. Every backend must give these bits.
#pragma once

#include <cstddef>

#include "ir/types.hpp"

namespace sennit::ir {

/// Any operation but Cast, on operands of `type`.
Bits evaluate(Op op, Type type, Bits a, Bits b = 0, Bits c = 0);
Bits convert(Bits value, Type from, Type to);

Bits load(const std::byte* address, Type type);
void store(std::byte* address, Type type, Bits value);

}  // namespace sennit::ir
