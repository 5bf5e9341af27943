#include "apps/solver/conjugate_gradients.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "apps/ranks.hpp"
#include "apps/reject.hpp"
#include "apps/solver/distributed_matrix.hpp"

namespace sennit::app {
namespace {

using Vector = View<double>;

/// The graph comes back to the host, for the progress line, after about this many matrix entries.
constexpr std::int64_t entries_per_launch = 100'000'000;

/// Of a host number on each rank.
template <class T, class Reducer>
T over(const Communicator& ranks, Reducer reducer, T own) {
  return all_reduce(ranks, Scalar<T>(own), reducer).get();
}

class Solver {
 public:
  Solver(const Communicator& ranks, SparseMatrix matrix, std::vector<double> inverse_diagonal,
         std::vector<double> b, const Limits& limits)
      : ranks_(ranks),
        n_(matrix.rows()),
        limits_(limits),
        most_entries_(over(ranks, Max<std::int64_t>{}, std::ssize(matrix.value) + n_)),
        matrix_(ranks, std::move(matrix)),
        inverse_diagonal_(copy_in("1 / diagonal", std::move(inverse_diagonal))),
        b_(copy_in("b", std::move(b))),
        norm_of_b_(std::sqrt(dot("b.b", b_, b_).get())),
        iterate_(capture([&] {
          repeat_while(running_, [&] { iteration(); }, 1 + entries_per_launch / most_entries_);
        })) {}

  /// Sets r to b - A x, which the iteration's own r drifts from, and returns its relative norm.
  double restart() {
    matrix_.multiply(x_, q_);
    parallel_for("r = b - q", n_, [&](Index i) { r_(i) = b_(i) - q_(i); });
    parallel_for("p = r / diagonal", n_, [&](Index i) { p_(i) = r_(i) * inverse_diagonal_(i); });
    rz_.set(dot("r.p", r_, p_));
    return norm_of_b_ == 0 ? 0 : std::sqrt(dot("r.r", r_, r_).get()) / norm_of_b_;
  }

  TuneReport tune(const TuneOptions& options) {
    restart();
    running_.set(true);
    return iterate_.tune(options);
  }

  /// Returns false if it broke down.
  bool run(const Progress& progress) {
    running_.set(true);
    while (running_.get()) {
      iterate_.launch();
      progress(iterations(), residual_.get());
    }
    return positive_.get();
  }

  [[nodiscard]] std::int64_t iterations() const { return iterations_.get(); }
  [[nodiscard]] const Graph& graph() const { return iterate_; }
  [[nodiscard]] const Vector& x() const { return x_; }

 private:
  [[nodiscard]] Scalar<double> dot(const char* label, const Vector& a, const Vector& b) const {
    return all_reduce(ranks_,
                      parallel_reduce(label, n_, Sum<double>{},
                                      [=](Index i, Val<double>& sum) { sum += a(i) * b(i); }));
  }

  void iteration() const {
    matrix_.multiply(p_, q_);
    const Scalar<double> pq = dot("p.q", p_, q_);
    positive_.set(pq > 0);
    const Scalar<double> alpha = select(positive_, rz_ / pq, 0);
    parallel_for("x += alpha p", n_, [&](Index i) { x_(i) += alpha() * p_(i); });
    parallel_for("r -= alpha q", n_, [&](Index i) { r_(i) -= alpha() * q_(i); });
    parallel_for("z = r / diagonal", n_, [&](Index i) { z_(i) = r_(i) * inverse_diagonal_(i); });
    const Scalar<double> rz = dot("r.z", r_, z_);
    residual_.set(sqrt(dot("r.r", r_, r_)) / norm_of_b_);
    const Scalar<double> beta = rz / rz_;
    parallel_for("p = z + beta p", n_, [&](Index i) { p_(i) = z_(i) + beta() * p_(i); });
    rz_.set(rz);
    iterations_ += positive_;
    // Below this floor the recurrence says nothing about x, and is heading for underflow.
    const double goal = std::max(limits_.tolerance, 1e-30);
    running_.set(positive_ & (residual_ > goal) & (iterations_ < limits_.iterations));
  }

  Communicator ranks_;
  std::int64_t n_;
  Limits limits_;
  std::int64_t most_entries_;  // on a rank
  DistributedMatrix matrix_;
  Vector inverse_diagonal_, b_;
  double norm_of_b_;
  Vector x_{"x", n_}, r_{"r", n_}, z_{"z", n_}, p_{"p", n_}, q_{"q", n_};
  Variable<double> rz_{"r.z"}, residual_{"residual"};
  Variable<std::int64_t> iterations_{"iterations"};
  Variable<bool> positive_{"positive"}, running_{"running"};
  Graph iterate_;
};

/// Scales by a power of two, which changes no digit, so that squares neither overflow nor vanish.
/// Returns the exponent taken out.
int normalise(const Communicator& ranks, std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  largest = over(ranks, Max<double>{}, largest);
  const int exponent = largest > 0 ? std::ilogb(largest) : 0;
  constexpr int harmless = 100;
  if (std::abs(exponent) < harmless) return 0;
  for (double& value : values) value = std::ldexp(value, -exponent);
  return exponent;
}

/// Returns why it stopped short, or nothing.
std::string converge(Solver& solver, double& residual, const Limits& limits,
                     const Progress& progress) {
  while (!(residual <= limits.tolerance)) {
    if (solver.iterations() >= limits.iterations) {
      return fmt::format("no convergence within {} iterations; --max-iterations allows more",
                         limits.iterations);
    }
    const bool first = solver.iterations() == 0;
    const bool sound = solver.run(progress);
    const double before = std::exchange(residual, solver.restart());
    if (residual <= limits.tolerance) break;
    if (!sound || !std::isfinite(residual)) {
      return fmt::format("breakdown in iteration {}: the matrix is not positive definite",
                         solver.iterations() + 1);
    }
    if (!first && residual >= before && solver.iterations() < limits.iterations) {
      return fmt::format("no convergence: rounding errors keep the residual above {}",
                         limits.tolerance);
    }
  }
  return {};
}

/// Says in `problem` if some rank's is not positive.
std::vector<double> invert_diagonal(const Communicator& ranks, const SparseMatrix& matrix,
                                    std::string& problem) {
  const Share& share = matrix.share;
  std::vector<double> inverse;
  std::int64_t first_fault = 2 * share.all;  // twice the row, and one more if it is negative
  for (std::int64_t row = share.first; row < share.end; ++row) {
    const double diagonal = matrix.at(row, row);
    inverse.push_back(diagonal > 0 ? 1 / diagonal : 0);
    if (diagonal <= 0) first_fault = std::min(first_fault, 2 * row + (diagonal < 0 ? 1 : 0));
  }
  first_fault = over(ranks, Min<std::int64_t>{}, first_fault);
  if (first_fault < 2 * share.all) {
    problem =
        fmt::format("breakdown: the matrix is not positive definite, as diagonal entry {} is {}",
                    first_fault / 2 + 1, first_fault % 2 == 1 ? "negative" : "zero");
  }
  return inverse;
}

}  // namespace

Solution solve(const Communicator& ranks, SparseMatrix matrix, std::vector<double> b,
               const Limits& limits, const Progress& progress) {
  Solution solution;
  const int b_exponent = normalise(ranks, b);
  const int x_exponent = b_exponent - normalise(ranks, matrix.value);
  std::vector<double> inverse_diagonal = invert_diagonal(ranks, matrix, solution.problem);

  Solver solver(ranks, std::move(matrix), std::move(inverse_diagonal), std::move(b), limits);
  solution.relative_residual = solver.restart();
  if (solution.problem.empty())
    solution.problem = converge(solver, solution.relative_residual, limits, progress);
  bool lost = false;
  for (const double scaled : solver.x().host_read()) {
    solution.x.push_back(std::ldexp(scaled, x_exponent));
    lost |= std::abs(std::ldexp(solution.x.back(), -x_exponent) - scaled) > 1e-30;
  }
  if (over(ranks, LogicalOr{}, lost)) {
    solution.problem = "the solution lies outside the range of a double";
    solution.relative_residual = std::nan("");
  }
  solution.iterations = solver.iterations();
  solution.stats = solver.graph().stats();
  solution.explanation = solver.graph().explain();
  return solution;
}

TuneReport tune_solver(const Communicator& ranks, SparseMatrix matrix, const TuneOptions& options) {
  normalise(ranks, matrix.value);
  std::string problem;
  std::vector<double> inverse_diagonal = invert_diagonal(ranks, matrix, problem);
  together(ranks, [&] {
    if (!problem.empty()) reject("{}", problem);
  });
  std::vector<double> b(matrix.rows(), 1.0);
  const Limits limits{0, std::numeric_limits<std::int64_t>::max()};
  return Solver(ranks, std::move(matrix), std::move(inverse_diagonal), std::move(b), limits)
      .tune(options);
}

}  // namespace sennit::app
