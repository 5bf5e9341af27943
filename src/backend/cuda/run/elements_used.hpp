// Which elements of a buffer must move, for memory that the program may be using too.
#pragma once

#include <vector>

#include "passes/schedule.hpp"

namespace sennit::backend::cuda {

/// Each list names no layout twice.
struct ElementsUsed {
  /// Whether a gap may hold a page that cannot be read, and is too long to be worth copying.
  [[nodiscard]] bool is_sparse() const;

  std::vector<ir::Layout> views;
  /// By kernels and transfers on the GPU: the very elements where that is known, or else the view.
  std::vector<ir::Layout> written;
};

/// By buffer.
std::vector<ElementsUsed> elements_used(const passes::Schedule& schedule);

}  // namespace sennit::backend::cuda
