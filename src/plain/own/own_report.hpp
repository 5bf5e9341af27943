// What SENNIT_EXPLAIN prints at exit about Sennit's own loops with plain bodies.
#pragma once

#include "support/error.hpp"

namespace sennit::plain {

/// Counts a call. `reason` says why it runs natively, and is empty if it is translated.
void note_own_loop(const Source& source, std::string_view reason);

}  // namespace sennit::plain
