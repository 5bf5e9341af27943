#pragma once

#include <cstddef>
#include <cstdint>

#include "sennit/detail/types.hpp"

namespace sennit::comm {

/// Writes each `a[k] op b[k]` to `to`, and to `also` unless that is null. Operands may coincide.
using CombineFunction = void (*)(std::byte* to, std::byte* also, const std::byte* a,
                                 const std::byte* b, std::int64_t bytes);

/// Only floating-point sums and products depend on the order: in a minimum or a maximum, a NaN
/// loses to any number, and -0 is less than +0.
CombineFunction combine_function(detail::Reduction how);

}  // namespace sennit::comm
