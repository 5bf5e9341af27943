// Overrides for the pipelining knobs of src/passes/config.hpp.
#pragma once

#include <cstdint>

#include "sennit/detail/export.hpp"

namespace sennit {

class Graph;

namespace detail {

/// Each 0 is worked out from the caches and the work. None changes a result.
struct Tiling {
  int depth = 0;             // sweeps in one pipeline
  std::int64_t rows = 0;     // of a tile, along the first dimension
  std::int64_t columns = 0;  // and along the second
  int bands = 0;             // tasks that the first dimension is shared out in
};

SENNIT_API void retile(const Graph& graph, const Tiling& tiling);

}  // namespace detail
}  // namespace sennit
