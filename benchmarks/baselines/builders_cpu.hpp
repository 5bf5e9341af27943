#pragma once

namespace sennit::bench {

/// An extension that the baselines were compiled for, and that this CPU lacks; or null.
const char* lacking_extension();

}  // namespace sennit::bench
