// The stream that a thread's work goes on. A run enqueues, and waits only when the host must.
#pragma once

#include <functional>
#include <optional>

#include "backend/cuda/driver/device.hpp"

namespace sennit::backend::cuda {

/// It does not block on the legacy stream.
OwnedStream make_stream();

/// This thread's own on its GPU, unless the user has lent one there.
api::Stream this_stream();
std::optional<api::Stream> lent_stream();
void lend_stream(std::optional<api::Stream> stream);

/// Waits for all that is on `this_stream`, and polls messages meanwhile.
void synchronise();

/// The same, but the checks below stay in force.
void wait_for_stream();
/// A copy to or from pageable memory may block in the driver, where nothing is polled or checked.
/// So this waits first, if anything should be.
void wait_before_copy();

/// For work that a dead peer could stall: this thread's next `synchronise` calls `check(false)` now
/// and then while it waits, and `check(true)` once, when it has stopped waiting, for whatever
/// reason. What that throws, it throws.
void watch_while_waiting(std::function<void(bool is_over)> check);

}  // namespace sennit::backend::cuda
