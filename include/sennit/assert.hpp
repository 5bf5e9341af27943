#pragma once

#include <string_view>

#include "sennit/val.hpp"

namespace sennit {

/// In a body: the loop fails with an Error if `condition` is false in any iteration that gets here.
/// The message has a `{}` field, as in std::format, for each of up to three values.
template <detail::AnyOperand Condition, detail::AnyOperand... X>
  requires(sizeof...(X) <= 3)
void assert_(const Condition& condition, std::string_view message = "an assert_ failed",
             const X&... values) {
  detail::trace_check(detail::operand(condition), message, {detail::operand(values)...});
}

}  // namespace sennit
