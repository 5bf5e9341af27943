// While a host step or a native kernel runs, what it asks for is found among what it declared.
#pragma once

#include "sennit/detail/handle.hpp"
#include "support/error.hpp"

namespace sennit::runtime {

/// On this thread; null outside any.
const Source* running_callback();

/// Where the running callback finds the first element of `view`. Throws if it may not touch it.
std::byte* declared_address(const detail::Handle& view, bool must_be_written = false);

}  // namespace sennit::runtime
