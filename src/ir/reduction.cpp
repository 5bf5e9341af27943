#include "ir/reduction.hpp"

#include <limits>

namespace sennit::ir {

Bits identity_of(Reduction reduction) {
  return with_type(reduction.type, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if (reduction.combine == Combine::Sum) return to_bits(T{0});
    if (reduction.combine == Combine::Prod) return to_bits(T{1});
    const bool least = reduction.combine == Combine::Min;
    if constexpr (Limits::has_infinity) {
      return to_bits(least ? Limits::infinity() : -Limits::infinity());
    } else {
      return to_bits(least ? Limits::max() : Limits::min());
    }
  });
}

Op op_of(Reduction reduction) {
  const bool logical = reduction.type == Type::Bool;
  switch (reduction.combine) {
    case Combine::Sum: return logical ? Op::Or : Op::Add;
    case Combine::Prod: return logical ? Op::And : Op::Mul;
    case Combine::Min: return Op::Min;
    case Combine::Max: break;
  }
  return Op::Max;
}

}  // namespace sennit::ir
