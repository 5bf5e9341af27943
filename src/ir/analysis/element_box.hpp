// A footprint in the coordinates of its array.
#pragma once

#include "ir/analysis/footprint.hpp"

namespace sennit::ir {

struct ElementBox {
  Box box;               // holds every element that the footprint may touch
  bool is_full = false;  // it touches them all, if each iteration touches all of `first`
};

/// `array` is row-major, and is the whole buffer.
ElementBox elements_touched(const Footprint& footprint, const Box& range, const Layout& array);

}  // namespace sennit::ir
