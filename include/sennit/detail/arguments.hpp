// Parameter types that convert from what callers naturally write.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "sennit/detail/export.hpp"
#include "sennit/detail/types.hpp"

namespace sennit::detail {

/// The caller's source line, when used as a default argument.
struct Location {
  explicit Location(const char* in = __builtin_FILE(), int at = __builtin_LINE())
      : file(in), line(at) {}
  const char* file;
  int line;
};

/// A name, with the line that gave it.
struct Label {
  template <class Text>
    requires std::is_convertible_v<const Text&, std::string_view>
  Label(const Text& name, const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : text(name), where(file, line) {}
  std::string_view text;
  Location where;
};

[[noreturn]] SENNIT_API void throw_bound_too_large(std::uint64_t value);
[[noreturn]] SENNIT_API void throw_stored_bound(const char* what);

/// An integer of any type, so that `{0, v.size()}` is no narrowing error.
struct Bound {
  template <HostInteger I>
  Bound(I number) : value(static_cast<std::int64_t>(number)) {
    if constexpr (std::is_unsigned_v<I> && sizeof(I) == 8) {
      if (value < 0) throw_bound_too_large(number);
    }
  }
  std::int64_t value;
};

}  // namespace sennit::detail
