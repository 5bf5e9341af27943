#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cmath>
#include <filesystem>

#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/output_file.hpp"
#include "apps/solver/conjugate_gradients.hpp"
#include "apps/solver/matrix_market.hpp"

namespace sennit::app {
namespace {

using Clock = std::chrono::steady_clock;

/// On a terminal, once a solve has taken long enough to wonder about.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) std::fputs("\r\033[K", stderr);
  }

  void show(std::int64_t iterations, double residual) {
    if (!on_terminal_ || Clock::now() < next_) return;
    fmt::print(stderr, "\riteration {}, residual about {:.1e}\033[K", iterations, residual);
    shown_ = true;
    next_ = Clock::now() + std::chrono::milliseconds(100);
  }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  Clock::time_point next_ = Clock::now() + std::chrono::milliseconds(500);
};

SparseMatrix generate(std::string_view problem) {
  constexpr std::string_view prefix = "poisson3d:";
  constexpr int largest_side = 1290;  // its cube fits in 31 bits
  int side = 0;
  const char* end = problem.data() + problem.size();
  const bool parsed = problem.starts_with(prefix) &&
                      std::from_chars(problem.data() + prefix.size(), end, side).ptr == end;
  if (!parsed || side < 1 || side > largest_side) {
    reject("--problem {}: expected poisson3d:N, with N from 1 to {}", problem, largest_side);
  }
  return poisson_3d(side);
}

void check(const SolveOptions& options) {
  if (!options.matrix && !options.problem)
    reject("solve needs a matrix file, or --problem poisson3d:N");
  if (!std::isfinite(options.tolerance) || options.tolerance <= 0) {
    reject("--tol {}: expected a positive number", options.tolerance);
  }
  if (options.max_iterations.value_or(0) < 0) reject("--max-iterations cannot be negative");
  if (!options.output) return;
  check_can_write(*options.output);
  for (const auto& input : {options.matrix, options.rhs}) {
    std::error_code absent;
    if (input && std::filesystem::equivalent(*input, *options.output, absent)) {
      reject("--output {} would overwrite an input", *options.output);
    }
  }
}

void print_report(const Solution& solution, double seconds, bool explain, bool json) {
  if (json) {
    Json report{{"converged", solution.converged()},
                {"iterations", solution.iterations},
                {"relative_residual", solution.relative_residual},
                {"rows", solution.x.size()},
                {"loops", solution.stats.loops},
                {"kernels", solution.stats.kernels},
                {"seconds", seconds}};
    if (explain) report["explain"] = solution.explanation;
    print_json(report);
    return;
  }
  if (explain) fmt::print("{}\n", solution.explanation);
  fmt::print("{} after {} iterations: relative residual {:.2e}\n",
             solution.converged() ? "converged" : "not converged", solution.iterations,
             solution.relative_residual);
  fmt::print("{} rows; {} loops in {} kernels; {:.3f} s\n", solution.x.size(), solution.stats.loops,
             solution.stats.kernels, seconds);
}

}  // namespace

int run_solve(const SolveOptions& options, bool json) {
  check(options);
  SparseMatrix matrix =
      options.problem ? generate(*options.problem) : read_matrix(options.matrix.value_or(""));
  std::vector<double> b = options.rhs ? read_vector(*options.rhs, matrix.rows()) : row_sums(matrix);
  const Limits limits{options.tolerance, options.max_iterations.value_or(10 * matrix.rows())};

  const auto start = Clock::now();
  const Solution solution = [&] {
    ProgressLine progress;
    return solve(
        std::move(matrix), std::move(b), limits,
        [&](std::int64_t iterations, double residual) { progress.show(iterations, residual); });
  }();
  const std::chrono::duration<double> elapsed = Clock::now() - start;

  if (options.output && std::isfinite(solution.relative_residual)) {
    write_whole(*options.output, format_vector(solution.x));
  }
  print_report(solution, elapsed.count(), options.explain, json);
  if (solution.converged()) return exit_success;
  std::fflush(stdout);
  fmt::print(stderr, "sennit: {}\n", solution.problem);
  return exit_answer_is_no;
}

}  // namespace sennit::app
