// What is known of one loop's values once its range, views and host numbers are.
#pragma once

#include "ir/analysis/footprint.hpp"

namespace sennit::ir {

/// Holds any value of any integer type, and any sum of two.
__extension__ using Wide = __int128;

/// Both ends are included.
struct ValueRange {
  Wide least = 0;
  Wide greatest = 0;

  [[nodiscard]] bool is_constant() const { return least == greatest; }
  [[nodiscard]] bool holds(const ValueRange& other) const {
    return least <= other.least && other.greatest <= greatest;
  }
};

/// Of a bool or an integer.
ValueRange range_of_type(Type type);

/// The arguments must outlive it, and `range` must not be empty.
class LoopFacts {
 public:
  LoopFacts(const Kernel& of, const Box& over, std::span<const ViewBinding> bound,
            std::span<const KnownNumber> numbers, std::span<const std::int64_t> sizes);

  /// Of a bool or an integer, by interval arithmetic. It takes no account of branches.
  [[nodiscard]] const ValueRange& range_of(Id id) const { return ranges_[id]; }
  /// Whether an Apply's result might not fit its type.
  [[nodiscard]] bool may_overflow(Id id) const { return overflows_[id]; }
  /// The first instruction that computes the same value from the same operands: its value number.
  [[nodiscard]] Id canonical(Id id) const { return canonical_[id]; }
  /// Whether the loop may write an element of this view, through any view.
  [[nodiscard]] bool is_written(Bits view) const { return written_[view]; }
  /// Whether the instruction always gives the same value for the same operands, in one iteration.
  [[nodiscard]] bool is_repeatable(const Instr& instr) const {
    return is_pure(instr.kind) || instr.kind == Kind::Subscript ||
           (instr.kind == Kind::Load && !written_[instr.imm]);
  }
  /// The Assigns to a Read's variable that may have come before it, in order. Empty if a loop
  /// repeats one of them, or if the variable is an array.
  [[nodiscard]] std::optional<std::vector<Id>> assignments_before(Id read) const;
  /// Whether `inner` is inside the construct, in either arm.
  [[nodiscard]] bool encloses(Id construct, Id inner) const {
    return construct == none || (construct < inner && inner < nesting.end[construct]);
  }
  /// Whether every path to `later` passes `earlier`.
  [[nodiscard]] bool dominates(Id earlier, Id later) const;

  const Kernel& kernel;
  const Box& range;
  std::span<const ViewBinding> views;
  Nesting nesting;
  std::vector<std::vector<Id>> assignments;  // by variable

 private:
  [[nodiscard]] ValueRange find_range(Id id) const;
  void number_values();

  std::span<const KnownNumber> numbers_;
  std::span<const std::int64_t> sizes_;
  std::vector<ValueRange> ranges_;
  std::vector<bool> overflows_;
  std::vector<Id> canonical_;
  std::vector<bool> written_;
};

}  // namespace sennit::ir
