// The built-in reductions' operations, in host code.
#pragma once

#include <algorithm>

#include "ir/types.hpp"

namespace sennit::backend::cpu {

template <class T, ir::Combine How>
T combine(T a, T b) {
  if constexpr (How == ir::Combine::Min) {
    return std::min(a, b);
  } else if constexpr (How == ir::Combine::Max) {
    return std::max(a, b);
  } else if constexpr (detail::Floating<T>) {
    return How == ir::Combine::Sum ? a + b : a * b;
  } else {
    const ir::Bits x = ir::to_bits(a);
    const ir::Bits y = ir::to_bits(b);
    if constexpr (How == ir::Combine::And) return ir::from_bits<T>(x & y);
    if constexpr (How == ir::Combine::Or) return ir::from_bits<T>(x | y);
    if constexpr (How == ir::Combine::Xor) return ir::from_bits<T>(x ^ y);
    return ir::from_bits<T>(How == ir::Combine::Sum ? x + y : x * y);
  }
}

/// Calls `use.operator()<T, How>()`; for a Custom reduction, does nothing.
template <class Use>
void with_combiner(ir::Reduction reduction, const Use& use) {
  using enum ir::Combine;
  ir::with_type(reduction.type, [&]<class T>(T) {
    if (reduction.combine == Sum) use.template operator()<T, Sum>();
    if (reduction.combine == Prod) use.template operator()<T, Prod>();
    if (reduction.combine == Min) use.template operator()<T, Min>();
    if (reduction.combine == Max) use.template operator()<T, Max>();
    if constexpr (std::is_integral_v<T>) {
      if (reduction.combine == And) use.template operator()<T, And>();
      if (reduction.combine == Or) use.template operator()<T, Or>();
      if (reduction.combine == Xor) use.template operator()<T, Xor>();
    }
  });
}

}  // namespace sennit::backend::cpu
