// The ways in which a reducer's partial results may have to combine, to match the serial loop.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/builder.hpp"
#include "trace/ir_names.hpp"

namespace sennit::trace {

/// Which of two equal values a MinLoc or a MaxLoc keeps.
enum class Tie : std::uint8_t { LowestLocation, First, Last, HighestLocation };

enum class Nans : std::uint8_t {
  Ignored,
  FirstKept,
  LastKept,
  Refused,  // the result would depend on where a NaN stands, so one is an error at run time
};

/// A node, or an instruction, for each part of a reducer: one, or a pair.
using Parts = std::vector<Id>;

struct Rule {
  ir::Reduction reduction;  // of its first part
  Type second = Type::I64;  // of a pair
  Tie tie = Tie::LowestLocation;
  Nans nans = Nans::Ignored;
  /// The body compares in a wider type than it stores, so a value that the accumulator cannot hold
  /// is an error at run time.
  bool needs_exact_values = false;

  [[nodiscard]] std::size_t width() const { return reduction.pair == ir::Pair::None ? 1 : 2; }
  [[nodiscard]] Type type_of(std::size_t part) const { return part == 0 ? reduction.type : second; }
  [[nodiscard]] bool locates() const {
    return reduction.pair == ir::Pair::MinLoc || reduction.pair == ir::Pair::MaxLoc;
  }
  [[nodiscard]] bool seeks_least() const {
    return reduction.combine == Combine::Min || reduction.pair == ir::Pair::MinLoc;
  }
  [[nodiscard]] bool keeps_nans() const {
    return nans == Nans::FirstKept || nans == Nans::LastKept;
  }
  /// Whether the reducer's own way of combining follows it.
  [[nodiscard]] bool is_default() const { return tie == Tie::LowestLocation && !keeps_nans(); }
  [[nodiscard]] Bits identity(std::size_t part) const;
};

/// Appends straight-line code that follows a rule to a kernel.
class RuleWriter : public ir::Builder {
 public:
  RuleWriter(const Rule& rule, ir::Kernel& kernel) : Builder(kernel), rule_(rule) {}

  /// Combines `a` with `b`, which comes from later iterations.
  Parts join(const Parts& a, const Parts& b);
  /// For MinLoc and MaxLoc. Any parts after the pair are the indices of the iteration that gave it,
  /// and say which of the two is later. Else `b` is.
  Id prefers(const Parts& a, const Parts& b);
  Parts choose(Id condition, const Parts& then, const Parts& otherwise);
  /// Whether `value` is one that `needs_exact_values` lets through.
  Id fits(Id value);

 private:
  Id is_empty(const Parts& parts);
  Id is_later(const Parts& b, const Parts& a);
  Id wins_tie(const Parts& a, const Parts& b, Id later);

  const Rule& rule_;
};

}  // namespace sennit::trace
