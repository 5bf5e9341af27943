// How a loop whose iterations may collide still gives the serial loop's result.
#pragma once

#include <bit>
#include <string>
#include <vector>

#include "ir/reduction.hpp"

namespace sennit::passes {

/// Updates of shared elements as a reduction. The range's blocks are cut into *parts*, by its size
/// alone. The first part updates the views, and each other a copy of them, which starts from the
/// operation's identity. The copies are then combined into the views, in order.
struct Parts {
  struct Copied {
    int buffer;
    std::int64_t offset;  // with the buffer, it tells which view
    ir::Reduction reduction;
  };
  std::vector<Copied> views;
  std::int64_t least_iterations = 1;  // in a part
  int most = 1;
  bool reduces = false;  // the loop has reductions too

  [[nodiscard]] const Copied* find(const ir::ViewBinding& view) const {
    const auto found = std::ranges::find_if(views, [&](const Copied& copied) {
      return copied.buffer == view.buffer && copied.offset == view.layout.offset &&
             copied.reduction.type == view.layout.type;
    });
    return found == views.end() ? nullptr : &*found;
  }

  /// A power of two if the loop `reduces`, so that each part is a subtree of that reduction.
  [[nodiscard]] std::int64_t blocks_in_each(const ir::Box& range) const {
    const auto count = std::bit_floor(static_cast<std::uint64_t>(
        std::clamp<std::int64_t>(range.size() / least_iterations, 1, most)));
    const std::int64_t blocks =
        ceil_div(ir::count_runs(range, ir::reduction_block), static_cast<std::int64_t>(count));
    return reduces ? static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(blocks)))
                   : blocks;
  }
};

/// Threads that shared out fewer would fight over the cache lines between them, in every row.
inline constexpr std::int64_t least_columns_for_thread = 1024;

/// Each mask has a bit for each dimension of the range. Whatever runs on one thread runs in
/// row-major order.
struct Ordering {
  unsigned carried = 0;  // where the indices of two colliding iterations may first differ
  unsigned free = 0;     // where they never differ, so that threads may share the indices out
  bool needs_scalar_code = false;  // along the range: see `forbids_vectors`
  Parts parts;      // if it has views, only the iterations of each part need to be in order
  std::string why;  // for `explain`

  explicit operator bool() const { return carried != 0; }
  /// Vectors along an inner loop keep the iterations in order. Ask about the kernel as it now is,
  /// since a pass may have removed its inner loops.
  [[nodiscard]] bool forbids_vectors(const ir::Kernel& kernel) const {
    return needs_scalar_code && !kernel.has_inner_loop();
  }
  [[nodiscard]] bool has_parts() const { return !parts.views.empty(); }
  /// At each step of these first dimensions, the iterations of the others are independent.
  [[nodiscard]] int stepped_dimensions() const { return static_cast<int>(std::bit_width(carried)); }
};

}  // namespace sennit::passes
