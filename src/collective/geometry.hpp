// A plan holds no size. It is judged, and run, with each chunk cut into a few equal cells: enough
// that every slice of a group and every round of a pipeline is a whole number of them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collective/ir.hpp"

namespace sennit::collective {

struct Geometry {
  int cells = 1;                // in a chunk
  std::int64_t cell_bytes = 1;  // for pipelines
  int ring = 0;                 // if not 0, pipelines wrap round in scratch after so many cells
  bool aliased = false;         // input and output are one
};

inline constexpr int most_rounds = 130;

/// The least cells in a chunk for which every group's slices are even.
int even_cells(const Ir& plan);
/// The first cell, and the count, of a member's slice of so many.
std::pair<std::int64_t, std::int64_t> slice_of(std::int64_t cells, Slice slice);

/// The geometries to verify a plan at: the even one first, then uneven slices, and more rounds.
std::vector<Geometry> geometries_of(const Ir& plan);
/// Whether a pipeline could run dry only after more rounds than those geometries have.
bool has_unchecked_rounds(const Ir& plan);
/// The bytes that shared scratch has for each chunk.
std::int64_t ring_bytes_of(const Ir& plan);
/// A message so large that MSCCL++ turns shared scratch into a ring, if the plan allows one.
std::optional<Geometry> ring_geometry_of(const Ir& plan);

[[noreturn]] void too_large(const char* what, std::int64_t limit);

}  // namespace sennit::collective
