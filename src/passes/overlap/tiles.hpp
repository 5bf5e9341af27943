// Which parts of a kernel's range touch a transfer's views.
#pragma once

#include <optional>
#include <vector>

#include "passes/launch.hpp"

namespace sennit::passes {

/// Null if it can run tile by tile, in any order that its footprints allow.
const char* why_not_tiled(const Launch& launch);

/// Tiles start at multiples of this along the dimension, counted from the range's start.
std::int64_t grain_of(const Launch& launch, int dimension);

/// Whether one writes what the other touches. Finer than their footprints' hulls: a grid's columns
/// are apart from each other, and from its interior.
bool transfers_conflict(const TransferStep& a, const TransferStep& b);

class Tiler {
 public:
  /// `launch` must outlive it.
  explicit Tiler(const Launch& launch) : launch_(launch), accesses_(launch.analyse().accesses) {}

  /// Its results, and the Scalar that ends its range, are not looked at.
  [[nodiscard]] bool conflicts(const ir::Box& tile, const TransferStep& transfer) const;
  /// `box` less as little as will make it free of conflict, if most of the range is then left.
  [[nodiscard]] std::optional<ir::Box> trimmed(const ir::Box& box,
                                               const TransferStep& transfer) const;
  /// How many of a view's first bytes `tile` leaves alone.
  [[nodiscard]] std::int64_t bytes_before(const ir::Box& tile, const ir::ViewBinding& view) const;

 private:
  const Launch& launch_;
  std::vector<Access> accesses_;
};

/// Whether running `interior` apart could gain more than it costs.
bool is_worth_splitting(const Launch& kernel, const ir::Box& interior, std::int64_t cycles_on_wire);

}  // namespace sennit::passes
