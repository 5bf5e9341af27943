// Loops whose bodies are ordinary C++, run as they were compiled.
#pragma once

#include "sennit/detail/plain_loop.hpp"
#include "support/error.hpp"

namespace sennit::runtime {

/// The loop whose plain body this thread is in, or null.
const Source* running_plain_body();

/// Whether the body has captured variables of this thread's stack by reference.
bool refers_to_locals(const detail::PlainLoop& loop);

/// Runs the loop before it returns; or, while a body is being recorded, records a host step.
/// `reason` says why it is not translated.
void record_natively(const Source& source, std::string_view reason, const detail::Iterations& range,
                     const detail::PlainLoop& loop, detail::Handle* results);

}  // namespace sennit::runtime
