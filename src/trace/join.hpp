#pragma once

#include "trace/tracer.hpp"

namespace sennit::trace {

/// Traces the functions of a loop's own reducers. Their branches become selects.
ir::Join trace_join(Tracer& tracer, const Source& source, const detail::Reducers& reducers);

}  // namespace sennit::trace
