// Kokkos on one thread never calls a reducer's join, so a join says nothing certain about a body.
// Instead, each part's operation is found from what the body does to it.
#pragma once

#include "plain/lift/translation.hpp"

namespace sennit::plain {

/// `raw` has an accumulator for each of `translation.parts`. Gives it reductions that make
/// the serial loop's result, and sets `merge`. It may reorder the parts. Throws Untranslatable.
ir::Kernel with_reducers(const ir::Kernel& raw, bool scans, Translation& translation);

}  // namespace sennit::plain
