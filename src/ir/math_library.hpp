// The functions that come from a maths library: SLEEF's `finz` variants, which give the same bits
// at every vector width, and the C library where SLEEF has no such function or no right answer.
#pragma once

#include <string>

#include "ir/elementary.hpp"
#include "ir/traits.hpp"
#include "support/settings.hpp"

namespace sennit::ir {

double call_math(Op op, double a, double b);
float call_math(Op op, float a, float b);

/// Whether it is computed by ir/elementary.hpp, in doubles, and only rarely by the library.
bool is_elementary(Op op, Type type);

/// Of an operation that is. `x` and `y` are its operands.
template <class Math>
Math::Real elementary(const Math& math, Op op, const typename Math::Real& x,
                      const typename Math::Real& y) {
  const Elementary functions(math, settings().fast_math);
  if (arity(op) == 1) return op == Op::Exp ? functions.exp(x) : functions.log(x);
  return op == Op::Pow ? functions.pow(x, y) : functions.hypot(x, y);
}

/// The name of SLEEF's function on `lanes` values (1, or a whole register's), or empty if this
/// machine has none.
std::string sleef_name(Op op, Type type, int lanes);

/// Null if SLEEF has no such symbol.
void* sleef_symbol(const std::string& name);

/// Whether SLEEF gives infinity for some finite results, so that the C library must check each.
bool sleef_overflows_early(Op op);

}  // namespace sennit::ir
