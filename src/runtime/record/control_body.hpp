#pragma once

#include "runtime/record/recording.hpp"

namespace sennit::runtime {

/// Records the body of a `repeat_while`, a `run_if` or a case. The first time at each call site it
/// calls the body again, several times if it `repeats`, and throws if that shows a change to host
/// state.
Recording record_control_body(const Source& source, const detail::ControlBody& body, bool repeats);

/// After a `repeat_while` has run: throws if its callbacks have changed a host value that its loops
/// were recorded with.
void check_after_callbacks(const Source& source, const detail::ControlBody& body,
                           const Recording& recorded);

}  // namespace sennit::runtime
