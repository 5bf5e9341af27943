#pragma once

#include <string_view>

#include "sennit/val.hpp"

namespace sennit {

/// In a body, for debugging: writes a line to standard output, with a value for each `{}` field, as
/// std::format has them. The loop then runs unfused, in order, on one thread.
template <detail::AnyOperand... X>
void print(std::string_view format, const X&... values) {
  detail::trace_print(format, {detail::operand(values)...});
}

}  // namespace sennit
