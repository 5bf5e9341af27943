#include <unistd.h>

#include <chrono>
#include <cmath>
#include <filesystem>

#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/output_file.hpp"
#include "apps/ranks.hpp"
#include "apps/solver/conjugate_gradients.hpp"
#include "apps/solver/matrix_market.hpp"
#include "apps/solver/problem.hpp"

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

/// Onto the first rank.
std::vector<double> collect(const Communicator& ranks, std::vector<double> part) {
  if (ranks.rank() > 0) send(ranks, View<double>::wrap(part.data(), part.size()), 0);
  for (int rank = 1; ranks.rank() == 0 && rank < ranks.size(); ++rank)
    std::ranges::copy(recv_new<double>(ranks, "x", rank).host_read(), std::back_inserter(part));
  return part;
}

void print_report(const Solution& solution, std::int64_t rows, int ranks, double seconds,
                  bool explain, bool json) {
  if (json) {
    Json report{{"converged", solution.converged()},
                {"iterations", solution.iterations},
                {"relative_residual", solution.relative_residual},
                {"rows", rows},
                {"ranks", ranks},
                {"loops", solution.stats.loops},
                {"kernels", solution.stats.kernels},
                {"seconds", seconds}};
    if (explain) report["explain"] = solution.explanation;
    print_json(report);
    return;
  }
  if (explain) fmt::print("{}\n", solution.explanation);
  fmt::print("{} after {} iteration{}: relative residual {:.2e}\n",
             solution.converged() ? "converged" : "not converged", solution.iterations,
             solution.iterations == 1 ? "" : "s", solution.relative_residual);
  fmt::print("{} rows{}; {} loops in {} kernels; {:.3f} s\n", rows,
             ranks > 1 ? fmt::format(" on {} ranks", ranks) : "", solution.stats.loops,
             solution.stats.kernels, seconds);
}

}  // namespace

int run_solve(const SolveOptions& options, bool json) {
  const Communicator world = Communicator::world();
  const bool is_first = world.rank() == 0;
  SparseMatrix matrix{Share(0, 0, 1)};
  std::vector<double> b;
  together(world, [&] {
    if (is_first) check(options);
  });
  together(world, [&] {
    matrix = options.problem ? generate_problem(*options.problem, world)
                             : read_matrix(options.matrix.value_or(""), world.rank(), world.size());
    b = options.rhs ? read_vector(*options.rhs, matrix.share) : row_sums(matrix);
  });
  const std::int64_t rows = matrix.share.all;
  const Limits limits{options.tolerance, options.max_iterations.value_or(10 * rows)};

  const auto start = Clock::now();
  const Solution solution = [&] {
    ProgressLine progress;
    return solve(world, std::move(matrix), std::move(b), limits,
                 [&](std::int64_t iterations, double residual) {
                   if (is_first) progress.show(iterations, residual);
                 });
  }();
  const std::chrono::duration<double> elapsed = Clock::now() - start;

  together(world, [&] {
    if (options.output && std::isfinite(solution.relative_residual)) {
      const std::vector<double> x = collect(world, solution.x);
      if (is_first) write_whole(*options.output, format_vector(x));
    }
    if (!is_first) return;
    print_report(solution, rows, world.size(), elapsed.count(), options.explain, json);
    std::fflush(stdout);
    if (!solution.converged()) fmt::print(stderr, "sennit: {}\n", solution.problem);
  });
  return solution.converged() ? exit_success : exit_answer_is_no;
}

}  // namespace sennit::app
