// Which bytes each access touches: the one idea behind bounds checks, fusion and liveness.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/kernel.hpp"
#include "ir/layout.hpp"

namespace sennit::ir {

/// A host number's value, if the analysis may rely on it.
using KnownNumber = std::optional<Bits>;

/// The iteration t steps from the range's start stays within `first + sum(step[d] * t[d])`.
struct Footprint {
  int buffer = 0;
  bool write = false;
  bool exact = false;  // `first` is one element
  bool dense = false;  // every byte of `hull` is certain to be touched, by the launch's end
  std::array<std::int64_t, max_rank> step{};
  Interval first;
  Interval hull;  // over the whole range

  bool operator==(const Footprint&) const = default;
};

/// An index, in the iteration t steps from the range's start: `first + sum(step[d] * t[d])`.
struct IndexMap {
  std::int64_t first = 0;
  std::array<std::int64_t, max_rank> step{};  // 0 where the range has one step

  bool operator==(const IndexMap&) const = default;
};

struct Access : Footprint {
  Id instr = none;
  bool certain = false;  // every iteration makes it
  bool affine = false;   // every index is, so even a lane that is off keeps to `step`
  bool within = false;   // and would be in bounds even in the iterations that skip it
  bool atomic = false;   // a write that also reads
  /// In bytes, from one iteration of a row to the next, where that is fixed. The row's start need
  /// not be affine, as in `u(i, 2 * j + i % 2)`.
  std::optional<std::int64_t> step_along_row;
  /// By dimension of the view. Empty where the index depends on data, or on a loop of the body.
  std::array<std::optional<IndexMap>, max_rank> indices;
};

/// An index that is certain to be out of bounds.
struct Overrun {
  Id instr;
  int dimension;
  std::int64_t index;
};

struct Analysis {
  std::vector<Access> accesses;                          // one for each access, in order
  std::vector<std::pair<Id, std::int64_t>> trip_counts;  // of each For that has a fixed one
  std::optional<Overrun> overrun;
};

/// What to make of an index that is affine only in parts, such as `(i + 1) % n`.
enum class Pieces : std::uint8_t {
  Unknown,
  Resolved,  // it is affine if the range lies within one part
};

/// `range` must not be empty.
Analysis analyse(const Kernel& kernel, const Box& range, std::span<const ViewBinding> views,
                 std::span<const KnownNumber> numbers, std::span<const std::int64_t> sizes = {},
                 Pieces pieces = Pieces::Unknown);

/// Of two footprints over `range`: whether different iterations may touch the same byte.
bool meet_across_iterations(const Footprint& a, const Footprint& b, const Box& range);

/// Of two footprints over one range: whether one iteration may touch the same byte with both.
bool meet_within_iteration(const Footprint& a, const Footprint& b);

/// Of two footprints over one range: whether each iteration touches the very same bytes with both.
inline bool same_element(const Footprint& a, const Footprint& b) {
  return a.exact && b.exact && a.buffer == b.buffer && a.step == b.step && a.first == b.first;
}

}  // namespace sennit::ir
