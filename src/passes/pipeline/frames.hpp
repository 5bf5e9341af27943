// The planes, rows and columns of each buffer, learnt from the kernels that walk it.
#pragma once

#include <vector>

#include "passes/schedule.hpp"

namespace sennit::passes {

/// A wave moves from row to row. An array with a component as its first index, or one that is
/// walked level by level, has several *planes*, and the wave crosses them all at once.
struct Frame {
  std::int64_t iterations = 0;   // the most that any kernel's access has: see `iterations_of`
  std::int64_t plane_bytes = 0;  // 0 if it has only one
  std::int64_t row_bytes = 0;
  std::int64_t column_bytes = 0;
  std::int64_t rows = 0;

  [[nodiscard]] bool crosses_planes(std::int64_t step) const {
    return plane_bytes > 0 && step != 0 && step % plane_bytes == 0;
  }
  /// How many places the access moves to, in each plane.
  [[nodiscard]] std::int64_t iterations_of(const Footprint& access, const ir::Box& range) const;
  /// The view with its planes laid over each other. Empty if it runs from one plane into the next.
  [[nodiscard]] std::optional<ir::Layout> folded(ir::Layout layout) const;
};

/// By buffer.
std::vector<Frame> find_frames(const Schedule& schedule);

}  // namespace sennit::passes
