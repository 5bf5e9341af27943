// While a host step or a native kernel runs, what it asks for is found among what it declared.
#pragma once

#include "sennit/detail/handle.hpp"
#include "support/error.hpp"

namespace sennit::runtime {

/// On this thread; null outside any.
const Source* running_callback();

/// A thread that a callback starts cannot be told from a stranger. These make that mistake loud:
/// the first, before a wait that might never end; the second, once all that conflicts should have
/// ended.
void wait_out_callbacks(const detail::Storage& storage, bool write);
void check_no_callback_uses(const detail::Storage& storage, bool write);

/// For a step that only a GPU could run.
void require_gpu(const Source& source);

/// Where the running callback finds the first element of `view`. Throws if it may not touch it.
std::byte* declared_address(const detail::Handle& view, bool must_be_written = false);

}  // namespace sennit::runtime
