#pragma once

#include "runtime/recording.hpp"

namespace sennit::runtime {

/// Records the body of a `repeat_while`, a `run_if` or a case. The first time at each call site it
/// calls the body twice, and throws if that shows a change to host state.
Recording record_control_body(const Source& source, const detail::ControlBody& body);

}  // namespace sennit::runtime
