#pragma once

#include <span>

#include "runtime/record/recording.hpp"
#include "sennit/graph.hpp"

namespace sennit::runtime {

/// A copy of a captured graph's recording that uses other views. Throws if it cannot.
Recording retarget(const Source& source, const Recording& recording,
                   std::span<const detail::Retarget> views, bool new_temporaries);

/// The same, for `detail::move_graph`: by storage, and not by address.
Recording move_storages(const Recording& recording, std::span<const detail::Handle> from,
                        std::span<const detail::Handle> to);

}  // namespace sennit::runtime
