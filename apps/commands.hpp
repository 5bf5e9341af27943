// Each command returns its exit status, and throws for bad usage or unreadable input.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <sennit/tune.hpp>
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

struct TuneCommand {
  std::string what;  // a workload, a matrix file, or what to do with the records
  std::optional<std::string> file;
  std::optional<std::string> problem;
  std::optional<std::string> size;
  TuneOptions options;
};

struct BenchOptions {
  std::vector<std::string> names;
  std::optional<std::string> size;
  int rounds = 9;
  bool tuned = false;
  std::optional<double> budget_seconds;
  double random_seconds = 0;
};

int run_solve(const SolveOptions& options, bool json);
int run_tune(const TuneCommand& command, bool json);
int run_info(bool json);
/// `program` has its arguments after it, and then null.
int run_mpi(const std::vector<std::string>& plans, char** program);

// These, and bench_plan, need the benchmarks, which are compiled for the builder's CPU. bench/
// defines them in the program sennit-bench. In the command itself, hand_over.cpp starts that
// program instead.
int run_bench(const BenchOptions& options, bool json);
bool is_workload(const std::string& name);
/// Calls `report(name, shape, report)` after each size.
using OnTuned = std::function<void(const std::string&, const std::string&, const TuneReport&)>;
void tune_workload(const TuneCommand& command, const OnTuned& report);

/// Those that `main` was given.
inline char** program_arguments = nullptr;
/// A file that is installed beside Sennit's library.
std::filesystem::path beside_library(const char* name);

}  // namespace sennit::app
