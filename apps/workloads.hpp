#pragma once

#include <optional>

#include "benchmarks/suite.hpp"

namespace sennit::app {

/// All of them, if there are no names. Rejects a name or a size that there is none of.
std::vector<bench::Row> rows_named(const std::vector<std::string>& names,
                                   const std::optional<std::string>& size);

/// In 15 columns.
std::string describe(const bench::Timing& timing);

}  // namespace sennit::app
