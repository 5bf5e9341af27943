// Clang refuses to pass an object such as x(i) through `...`. g++ passes its address, so
// `printf("%g", x(i))` would print rubbish. These overloads make g++ refuse too.
#pragma once

#if defined(__GNUC__) && !defined(__clang__)

#include <cstdio>

#include "sennit/detail/operands.hpp"

// A qualified call finds only what its own namespace holds, so each is declared in several.
#define SENNIT_REFUSE(function)                                                              \
  namespace sennit::detail {                                                                 \
  template <class... X>                                                                      \
    requires((Traced<X> || Stored<X>) || ...)                                                \
  int function(const X&...) {                                                                \
    static_assert(sizeof...(X) == 0, #function                                               \
                  " needs plain numbers: write double{x(i)} in a plain body, s.get() for a " \
                  "Scalar, and sennit::print in a traced body");                             \
    return 0;                                                                                \
  }                                                                                          \
  }                                                                                          \
  using sennit::detail::function;

SENNIT_REFUSE(printf)
SENNIT_REFUSE(fprintf)
SENNIT_REFUSE(dprintf)
SENNIT_REFUSE(sprintf)
SENNIT_REFUSE(snprintf)
#undef SENNIT_REFUSE

namespace std {
using sennit::detail::fprintf;
using sennit::detail::printf;
using sennit::detail::snprintf;
using sennit::detail::sprintf;
}  // namespace std

#endif
