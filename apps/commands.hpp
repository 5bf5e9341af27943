// Each command returns its exit status, and throws for bad usage or unreadable input.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sennit::app {

inline constexpr int exit_success = 0;
inline constexpr int exit_answer_is_no = 1;
inline constexpr int exit_bad_input = 2;

struct SolveOptions {
  std::optional<std::string> matrix;
  std::optional<std::string> problem;
  std::optional<std::string> rhs;
  std::optional<std::string> output;
  double tolerance = 1e-8;
  std::optional<std::int64_t> max_iterations;
  bool explain = false;
};

int run_solve(const SolveOptions& options, bool json);
int run_bench(const std::vector<std::string>& names, bool json);
int run_info(bool json);

}  // namespace sennit::app
