#include "ir/boxes.hpp"

#include <algorithm>

namespace sennit::ir {

Box intersection(Box a, const Box& b) {
  for (int d = 0; d < a.rank; ++d) {
    a.lo[d] = std::max(a.lo[d], b.lo[d]);
    a.hi[d] = std::min(a.hi[d], b.hi[d]);
  }
  return a;
}

Box hull_of(Box a, const Box& b) {
  for (int d = 0; d < a.rank; ++d) {
    a.lo[d] = std::min(a.lo[d], b.lo[d]);
    a.hi[d] = std::max(a.hi[d], b.hi[d]);
  }
  return a;
}

std::vector<Box> rim_of(Box range, const Box& interior) {
  std::vector<Box> rim;
  for (int d = 0; d < range.rank; ++d) {
    Box below = range;
    Box above = range;
    range.lo[d] = below.hi[d] = interior.lo[d];
    range.hi[d] = above.lo[d] = interior.hi[d];
    for (const Box& side : {below, above}) {
      if (side.size() > 0) rim.push_back(side);
    }
  }
  return rim;
}

}  // namespace sennit::ir
