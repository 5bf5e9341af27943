// A host number is compiled as a constant until it is seen to change. A kernel's last variant has
// no constants, so that none is ever needed after it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/types.hpp"

namespace sennit::backend {

/// By host number: its value, if that is compiled in.
using Constants = std::vector<std::optional<ir::Bits>>;

inline bool serves(const Constants& constants, std::span<const ir::Bits> numbers) {
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    if (constants[k].value_or(numbers[k]) != numbers[k]) return false;
  }
  return true;
}

/// For one more variant. Each of the others, none of which serves `numbers`, points to `constants`.
template <class Variants>
Constants constants_after(const Variants& variants, std::span<const ir::Bits> numbers) {
  constexpr std::size_t most_variants = 3;
  Constants constants(numbers.size());
  for (std::size_t k = 0; k < numbers.size() && variants.size() + 1 < most_variants; ++k) {
    if (variants.empty() || variants.back()->constants[k] == numbers[k]) constants[k] = numbers[k];
  }
  return constants;
}

}  // namespace sennit::backend
