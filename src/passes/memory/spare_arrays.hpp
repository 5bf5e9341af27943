// `u[1:-1] = f(u)` fills a new temporary each time, and copies it into `u`. If all those
// temporaries are the same part of one spare array, of the shape of `u`, the two arrays can change
// places.
#pragma once

#include <functional>

#include "passes/memory/copies.hpp"

namespace sennit::passes {

/// Moves the temporaries that only `body` uses, and that end in a copy to an array that `can_move`.
/// Returns the copy from each spare array.
/// `uses` is `count_views` of the schedule, and stays so.
std::vector<Copy> move_to_spare_arrays(std::vector<Step>& body, Schedule& schedule,
                                       std::map<int, int>& uses,
                                       const std::function<bool(int)>& can_move);

}  // namespace sennit::passes
