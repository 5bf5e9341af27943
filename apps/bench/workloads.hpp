#pragma once

#include <optional>

#include "apps/commands.hpp"
#include "benchmarks/suite.hpp"

namespace sennit::app {

/// All of them, if there are no names. Rejects a name or a size that there is none of.
std::vector<bench::Row> rows_named(const std::vector<std::string>& names,
                                   const std::optional<std::string>& size);

int run_tuned_bench(const BenchOptions& options, bool json);

/// In 15 columns.
std::string describe(const bench::Timing& timing);

}  // namespace sennit::app
