#include "apps/solver/conjugate_gradients.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sennit/sennit.hpp>

namespace sennit::app {
namespace {

using Vector = View<double>;

/// The graph comes back to the host, for the progress line, after about this many matrix entries.
constexpr std::int64_t entries_per_launch = 100'000'000;

template <class T>
View<T> copy_in(const char* label, std::vector<T> values) {
  const View<T> view(label, values.size());
  std::ranges::copy(values, view.host().data());
  return view;
}

Scalar<double> dot(const char* label, const Vector& a, const Vector& b) {
  return parallel_reduce(label, a.size(), Sum<double>{},
                         [=](Index i, Val<double>& sum) { sum += a(i) * b(i); });
}

class Solver {
 public:
  Solver(SparseMatrix matrix, std::vector<double> inverse_diagonal, std::vector<double> b,
         const Limits& limits)
      : n_(matrix.rows()),
        limits_(limits),
        start_(copy_in("start", std::move(matrix.start))),
        column_(copy_in("column", std::move(matrix.column))),
        value_(copy_in("value", std::move(matrix.value))),
        inverse_diagonal_(copy_in("1 / diagonal", std::move(inverse_diagonal))),
        b_(copy_in("b", std::move(b))),
        norm_of_b_(std::sqrt(dot("b.b", b_, b_).get())),
        iterate_(capture([&] {
          repeat_while(
              running_, [&] { iteration(); }, 1 + entries_per_launch / (value_.size() + n_));
        })) {}

  /// Sets r to b - A x, which the iteration's own r drifts from, and returns its relative norm.
  double restart() {
    multiply(x_, q_);
    parallel_for("r = b - q", n_, [&](Index i) { r_(i) = b_(i) - q_(i); });
    parallel_for("p = r / diagonal", n_, [&](Index i) { p_(i) = r_(i) * inverse_diagonal_(i); });
    rz_.set(dot("r.p", r_, p_));
    return norm_of_b_ == 0 ? 0 : std::sqrt(dot("r.r", r_, r_).get()) / norm_of_b_;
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
  void multiply(const Vector& in, const Vector& out) const {
    parallel_for("q = A p", n_, [&](Index i) {
      Val<double> sum = 0;
      for (Index k : serial(start_(i), start_(i + 1))) sum += value_(k) * in(column_(k));
      out(i) = sum;
    });
  }

  void iteration() const {
    multiply(p_, q_);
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

  std::int64_t n_;
  Limits limits_;
  View<std::int64_t> start_;
  View<std::int32_t> column_;
  Vector value_, inverse_diagonal_, b_;
  double norm_of_b_;
  Vector x_{"x", n_}, r_{"r", n_}, z_{"z", n_}, p_{"p", n_}, q_{"q", n_};
  Variable<double> rz_{"r.z"}, residual_{"residual"};
  Variable<std::int64_t> iterations_{"iterations"};
  Variable<bool> positive_{"positive"}, running_{"running"};
  Graph iterate_;
};

/// Scales by a power of two, which changes no digit, so that squares neither overflow nor vanish.
/// Returns the exponent taken out.
int normalise(std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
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

}  // namespace

Solution solve(SparseMatrix matrix, std::vector<double> b, const Limits& limits,
               const Progress& progress) {
  Solution solution;
  const int x_exponent = normalise(b) - normalise(matrix.value);
  std::vector<double> inverse_diagonal;
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    const double diagonal = matrix.at(row, row);
    inverse_diagonal.push_back(diagonal > 0 ? 1 / diagonal : 0);
    if (diagonal > 0 || !solution.problem.empty()) continue;
    solution.problem =
        fmt::format("breakdown: the matrix is not positive definite, as diagonal entry {} is {}",
                    row + 1, diagonal < 0 ? "negative" : "zero");
  }

  Solver solver(std::move(matrix), std::move(inverse_diagonal), std::move(b), limits);
  solution.relative_residual = solver.restart();
  if (solution.problem.empty())
    solution.problem = converge(solver, solution.relative_residual, limits, progress);
  for (const double scaled : solver.x().host_read()) {
    solution.x.push_back(std::ldexp(scaled, x_exponent));
    const bool lost = std::abs(std::ldexp(solution.x.back(), -x_exponent) - scaled) > 1e-30;
    if (!lost) continue;
    solution.problem = "the solution lies outside the range of a double";
    solution.relative_residual = std::nan("");
  }
  solution.iterations = solver.iterations();
  solution.stats = solver.graph().stats();
  solution.explanation = solver.graph().explain();
  return solution;
}

}  // namespace sennit::app
