#pragma once

#include "tune/worker/pool.hpp"

namespace sennit::tune {

/// Pattern search, from the default, what an interrupted search had found, and `seeds`. It goes on
/// until the journal's clock reads `until`. Returns those that seemed to beat the default, best
/// first.
std::vector<std::string> climb(Pool& pool, Journal& journal, std::vector<std::string> seeds,
                               const TuneOptions& options, double until);

}  // namespace sennit::tune
