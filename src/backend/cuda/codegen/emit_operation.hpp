// Operations as CUDA C++ expressions, over the functions of headers/sennit_values.cuh.
#pragma once

#include <span>
#include <string>

#include "ir/kernel.hpp"

namespace sennit::backend::cuda {

std::string literal(ir::Type type, ir::Bits bits);

/// What an element is in memory, where any byte but 0 is true.
std::string_view stored_type(ir::Type type);

/// Of a Const or an Apply, whose operands are names.
std::string expression(const ir::Instr& instr, std::span<const std::string> operands);

/// Gives the old value. `expected` is for a compare-exchange.
std::string atomic_expression(const ir::Instr& atomic, const std::string& element,
                              const std::string& value, const std::string& expected);

}  // namespace sennit::backend::cuda
