// g++ passes an object through `...` by its address, so `printf("%g", x(i))` would print rubbish.
// These overloads pass the element's number instead. They take no call that has no such object.
#pragma once

#include <cstddef>
#include <cstdio>

#include "sennit/detail/dual.hpp"

namespace sennit::detail {

template <class X>
inline constexpr bool is_val_or_dual = is_dual<X>;
template <class T>
inline constexpr bool is_val_or_dual<Val<T>> = true;

template <class... X>
concept WithElements = (is_val_or_dual<X> || ...);

template <class X>
decltype(auto) printed(const X& x) {
  if constexpr (is_dual<X>) {
    require_plain_body(use_as_number);
    if constexpr (Half<typename X::value_type>) {
      return static_cast<float>(x.plain());
    } else {
      return plain_value(x);
    }
  } else {
    static_assert(!is_val_or_dual<X>, "a Val has no number yet: use sennit::print, and not printf");
    return x;
  }
}

}  // namespace sennit::detail

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdouble-promotion"
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

template <class... X>
  requires sennit::detail::WithElements<X...>
int printf(const char* format, const X&... x) {
  return std::printf(format, sennit::detail::printed(x)...);
}
template <class... X>
  requires sennit::detail::WithElements<X...>
int fprintf(std::FILE* file, const char* format, const X&... x) {
  return std::fprintf(file, format, sennit::detail::printed(x)...);
}
template <class... X>
  requires sennit::detail::WithElements<X...>
int sprintf(char* text, const char* format, const X&... x) {
  return std::sprintf(text, format, sennit::detail::printed(x)...);
}
template <class... X>
  requires sennit::detail::WithElements<X...>
int snprintf(char* text, std::size_t size, const char* format, const X&... x) {
  return std::snprintf(text, size, format, sennit::detail::printed(x)...);
}

#pragma GCC diagnostic pop

// A qualified name finds only what its namespace holds.
// NOLINTBEGIN(bugprone-std-namespace-modification, misc-unused-using-decls)
namespace std {
using ::fprintf;
using ::printf;
using ::snprintf;
using ::sprintf;
}  // namespace std
// NOLINTEND(bugprone-std-namespace-modification, misc-unused-using-decls)
