// `sennit plan`. Each command returns its exit status, and throws for unreadable input.
#pragma once

#include <cstdint>
#include <optional>
#include <sennit/collective.hpp>
#include <string>

namespace sennit::app {

struct PlanOptions {
  std::string file;
  std::string algorithm;
  std::string output;
  int ranks = 0;
  collective::AlgorithmOptions algorithm_options;
  std::int64_t count = 1000;
  std::int64_t bytes = 1 << 20;
  std::int64_t min_bytes = 8;
  std::int64_t max_bytes = 16 << 20;
  std::optional<std::uint64_t> seed;
  bool strict = false;
  bool dot = false;
  bool ignore_limits = false;
  bool json = false;
};

int list_plans(const PlanOptions& options);
int build_plan(const PlanOptions& options);
int verify_plan(const PlanOptions& options);
int convert_plan(const PlanOptions& options);
int show_plan(const PlanOptions& options);
int run_plan(const PlanOptions& options);
int bench_plan(const PlanOptions& options);

/// "ring: allreduce on 4 ranks, in place"
std::string heading_of(const collective::Plan& plan);
/// Says so, if the plan is wrong and so will not be `done`.
bool is_refused(const collective::Plan& plan, const char* done, bool json);

}  // namespace sennit::app
