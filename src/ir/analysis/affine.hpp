// Integers of the form constant + sum(coefficient * symbol), where each symbol runs from 0.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "ir/types.hpp"

namespace sennit::ir {

/// The range's dimensions, then the counters of nested fixed-length serial loops.
inline constexpr int symbol_count = 2 * max_rank;
using PerSymbol = std::array<std::int64_t, symbol_count>;

struct Affine {
  std::int64_t constant = 0;
  PerSymbol coefficients{};

  [[nodiscard]] bool is_constant() const { return coefficients == PerSymbol{}; }
};

/// Empty where a value is not affine, or where working it out would overflow.
using MaybeAffine = std::optional<Affine>;

/// a + factor * b
inline MaybeAffine add_scaled(const MaybeAffine& a, std::int64_t factor, const MaybeAffine& b) {
  if (!a || !b) return std::nullopt;
  bool overflow = false;
  const auto add = [&](std::int64_t& sum, std::int64_t term) {
    overflow |= __builtin_mul_overflow(term, factor, &term);
    overflow |= __builtin_add_overflow(sum, term, &sum);
  };
  Affine result = *a;
  add(result.constant, b->constant);
  for (int s = 0; s < symbol_count; ++s) {
    if (b->coefficients[s] != 0) add(result.coefficients[s], b->coefficients[s]);
  }
  return overflow ? std::nullopt : MaybeAffine(result);
}

/// The least and greatest values, both of which occur.
struct Extremes {
  std::int64_t least;
  std::int64_t greatest;
};

/// Symbol s runs up to `extents[s] - 1`; those before `from` stay at 0.
inline std::optional<Extremes> extremes_of(const MaybeAffine& value, const PerSymbol& extents,
                                           int from = 0) {
  if (!value) return std::nullopt;
  Extremes result{value->constant, value->constant};
  for (int s = from; s < symbol_count; ++s) {
    if (value->coefficients[s] == 0) continue;
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(value->coefficients[s], extents[s] - 1, &reach)) return std::nullopt;
    std::int64_t& side = reach < 0 ? result.least : result.greatest;
    if (__builtin_add_overflow(side, reach, &side)) return std::nullopt;
  }
  return result;
}

}  // namespace sennit::ir
