// The functions that come from a maths library: SLEEF's `finz` variants, or without FMA its `cinz`
// ones, which give the same bits at every vector width; and the C library where SLEEF has no such
// function or no right answer.
#pragma once

#include <string>

#include "ir/elementary.hpp"
#include "ir/traits.hpp"
#include "support/instruction_set.hpp"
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
  if (op == Op::Hypot) return functions.hypot(x, y);
  return host_has_fma() ? functions.pow(x, y) : functions.pow_without_fma(x, y);
}

/// The name of SLEEF's function on `lanes` values (1, or a whole register's), or empty if this
/// machine has none.
std::string sleef_name(Op op, Type type, int lanes);

/// Null if SLEEF has no such symbol.
void* sleef_symbol(const std::string& name);

/// Whether SLEEF gives infinity for some finite results, so that the C library must check each.
bool sleef_overflows_early(Op op);

/// Some of SLEEF's results that are nearer to zero than this are over an ulp out, so the C library
/// gives those.
double least_trusted_of_sleef(Op op, Type type);

}  // namespace sennit::ir
