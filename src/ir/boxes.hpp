// Boxes of iterations, or of elements, as sets.
#pragma once

#include <vector>

#include "ir/types.hpp"

namespace sennit::ir {

/// Both have the same rank. The result may be empty.
Box intersection(Box a, const Box& b);

/// The least box that holds both.
Box hull_of(Box a, const Box& b);

/// The boxes that make up the rest of `range`, which holds `interior`.
std::vector<Box> rim_of(Box range, const Box& interior);

}  // namespace sennit::ir
