// `sennit bench allreduce` and `overlap`.
#pragma once

#include <sennit/comm.hpp>
#include <string>
#include <vector>

#include "benchmarks/ranks/suite.hpp"

namespace sennit::app {

/// Starts MPI. Throws unless there are several ranks; `command` is for the advice.
const bench::RankSuite& load_rank_suite(const std::string& command);

bool needs_ranks(const std::string& workload);
int run_rank_bench(const std::vector<std::string>& names, bool json);

}  // namespace sennit::app
