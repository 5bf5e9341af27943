#pragma once

#include <span>

#include "runtime/recording.hpp"
#include "sennit/graph.hpp"

namespace sennit::runtime {

/// A copy of a captured graph's recording that uses other views. Throws if it cannot.
Recording retarget(const Source& source, const Recording& recording,
                   std::span<const detail::Retarget> views, bool new_temporaries);

}  // namespace sennit::runtime
