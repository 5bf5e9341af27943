// What the library needs to know of a C++ body, to check that it changes no host state.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

namespace sennit::detail {

template <class Body>
inline char tag_of_type = 0;

/// Empty for a body that is not the user's C++, and so is not checked.
struct HostCode {
  const void* type = nullptr;     // tells apart the lambdas that pass through one call site
  const void* closure = nullptr;  // which holds the address of each variable captured by reference
  std::size_t bytes = 0;
  const void* frame = nullptr;  // of the call into the library, which sets this
};

template <class Body>
HostCode host_code_of(const Body& body) {
  if constexpr (std::is_class_v<Body> && !std::is_empty_v<Body>) {
    return {&tag_of_type<Body>, std::addressof(body), sizeof(Body)};
  } else {
    return {&tag_of_type<Body>};
  }
}

}  // namespace sennit::detail
