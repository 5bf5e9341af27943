#pragma once

#include "trace/arms.hpp"

namespace sennit::trace {

/// Throws if `body`, which gave `original`, changes host state in a way that one call per iteration
/// would show. It traces the body again with `spare`: as it is, and then with its arms skipped or
/// repeated.
void check_host_state(Tracer& spare, const Source& source, const Trace& original,
                      detail::LoopBody body, const detail::HostCode& code);

[[noreturn]] void refuse_host_state_in_arm(const Source& source);

}  // namespace sennit::trace
