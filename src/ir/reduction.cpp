#include "ir/reduction.hpp"

#include <limits>

#include "ir/evaluate.hpp"

namespace sennit::ir {

Bits identity_of(Reduction reduction) {
  return with_type(reduction.type, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if (reduction.combine == Combine::And) return to_bits(from_bits<T>(~Bits{0}));
    if (reduction.combine == Combine::Prod) return to_bits(T{1});
    const bool least = reduction.combine == Combine::Min;
    if (!least && reduction.combine != Combine::Max) return to_bits(T{0});
    if constexpr (Limits::has_infinity) {
      return to_bits(least ? Limits::infinity() : -Limits::infinity());
    } else {
      return to_bits(least ? Limits::max() : Limits::min());
    }
  });
}

Bits neutral_of(Reduction reduction) {
  if (reduction.combine != Combine::Sum || !is_float(reduction.type)) return identity_of(reduction);
  return convert(to_bits(-0.0), Type::F64, reduction.type);
}

Op op_of(Reduction reduction) {
  const bool logical = reduction.type == Type::Bool;
  switch (reduction.combine) {
    case Combine::Sum: return logical ? Op::Or : Op::Add;
    case Combine::Prod: return logical ? Op::And : Op::Mul;
    case Combine::Min: return Op::Min;
    case Combine::Max: return Op::Max;
    case Combine::And: return Op::And;
    case Combine::Or: return Op::Or;
    default: return Op::Xor;
  }
}

std::vector<Bits> identities_of(const Kernel& kernel) {
  std::vector<Bits> identities;
  identities.reserve(kernel.reductions.size());
  auto custom = kernel.join.identities.begin();
  for (const Reduction reduction : kernel.reductions)
    identities.push_back(reduction.combine == Combine::Custom ? *custom++ : identity_of(reduction));
  return identities;
}

std::optional<Reduction> reduction_like(const Instr& atomic) {
  switch (atomic.atomic) {
    case AtomicOp::Add: return {{Combine::Sum, atomic.type}};
    case AtomicOp::Min: return {{Combine::Min, atomic.type}};
    case AtomicOp::Max: return {{Combine::Max, atomic.type}};
    case AtomicOp::And: return {{Combine::And, atomic.type}};
    case AtomicOp::Or: return {{Combine::Or, atomic.type}};
    case AtomicOp::Xor: return {{Combine::Xor, atomic.type}};
    default: return std::nullopt;
  }
}

}  // namespace sennit::ir
