#pragma once

#include <span>

#include "sennit/detail/handle.hpp"
#include "support/error.hpp"

namespace sennit::runtime {

/// With no gaps. Throws if an extent is negative, or the whole too large.
detail::Layout packed_layout(const Source& source, detail::ElementType element,
                             std::span<const detail::Bound> extents, bool column_major = false);

/// A view of structs, with their words as one more dimension, so that it can be traced. Any view
/// whose elements have at most two parts comes back as it is.
detail::Handle in_words(const detail::Handle& view);

}  // namespace sennit::runtime
