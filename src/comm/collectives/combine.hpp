#pragma once

#include <cstddef>
#include <cstdint>

#include "sennit/detail/types.hpp"
#include "support/memory.hpp"

namespace sennit::comm {

/// Of a cache line of a short message. A flag takes the rest.
inline constexpr std::int64_t line_contents = cache_line_bytes - 8;

struct CombineFunction {
  /// Writes each `a[k] op b[k]` to `to`, and to `also` unless that is null. Operands may coincide.
  void (*run)(std::byte* to, std::byte* also, const std::byte* a, const std::byte* b,
              std::int64_t bytes) = nullptr;
  /// In place, where `b` is cut into such lines.
  void (*from_lines)(std::byte* a, const std::byte* b, std::int64_t bytes) = nullptr;
};

/// Only floating-point sums and products depend on the order. A floating minimum or maximum is
/// `extreme_of`.
CombineFunction combine_function(detail::Reduction how);

}  // namespace sennit::comm
