// NAS CG: the least eigenvalue of a random sparse matrix, by inverse iteration.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <vector>

#include "generator.hpp"

namespace nas {

struct Cg {
  struct Problem {
    int n, nonzeros;
    double shift, zeta;
  };
  static constexpr std::array<Problem, 3> problems{{{1400, 7, 10, 8.5971775078648},
                                                    {7000, 8, 12, 10.362595087124},
                                                    {14000, 11, 20, 17.130235054029}}};
  static constexpr int rounds = 15, steps = 25;

  explicit Cg(Class size) : problem(problems[static_cast<int>(size)]) {
    build_matrix();
    const int n = problem.n;
    const auto dot = [n](const View<double>& a, const View<double>& b) {
      return parallel_reduce("dot", n, Sum<double>{},
                             [=](Index i, auto& sum) { sum += a(i) * b(i); });
    };
    graph = capture([&, start = wrap(row_starts), column = wrap(columns), value = wrap(values)] {
      const View<double> x("x", n);
      fill(x, 1);
      repeat(rounds, [&] {
        const View<double> z("z", n), r("r", n), p("p", n), q("q", n);
        deep_copy(r, x);
        deep_copy(p, x);
        const Variable<double> rho("rho", dot(r, r));
        repeat(steps, [&] {
          parallel_for("q = A p", n, [=](Index i) {
            q(i) = parallel_reduce(inner(start(i), start(i + 1)), Sum<double>{},
                                   [&](Index k, auto& sum) { sum += value(k) * p(column(k)); });
          });
          const Scalar<double> alpha = rho / dot(p, q);
          parallel_for("z", n, [=](Index i) { z(i) += alpha() * p(i); });
          parallel_for("r", n, [=](Index i) { r(i) -= alpha() * q(i); });
          const Scalar<double> next_rho = dot(r, r), beta = next_rho / rho;
          parallel_for("p", n, [=](Index i) { p(i) = r(i) + beta() * p(i); });
          rho.set(next_rho);
        });
        zeta.set(problem.shift + 1 / dot(x, z));
        const Scalar<double> length = sqrt(dot(z, z));
        parallel_for("x", n, [=](Index i) { x(i) = z(i) / length(); });
      });
    });
  }

  [[nodiscard]] bool verified() const { return std::abs(zeta.get() / problem.zeta - 1) < 1e-10; }

  /// A weighted sum of outer products of random sparse vectors, and a shift.
  void build_matrix() {
    const int n = problem.n;
    Generator<std::uint64_t> random{usual_seed};
    random.next();
    std::vector<std::map<int, double>> rows(n);
    for (int i = 0; i < n; ++i) {
      std::map<int, double> vector;
      while (std::ssize(vector) < problem.nonzeros) {
        const double entry = random.next();
        const auto at = static_cast<int>(std::bit_ceil<unsigned>(n) * random.next());
        if (at < n) vector.emplace(at, entry);
      }
      vector[i] = 0.5;
      for (const auto& [row, a] : vector) {
        for (const auto& [col, b] : vector)
          rows[row][col] += std::pow(0.1, static_cast<double>(i) / n) * a * b;
      }
      rows[i][i] += 0.1 - problem.shift;
    }
    for (const auto& row : rows) {
      for (const auto& [col, entry] : row) {
        columns.push_back(col);
        values.push_back(entry);
      }
      row_starts.push_back(static_cast<int>(columns.size()));
    }
  }

  Problem problem;
  std::vector<int> row_starts{0}, columns;
  std::vector<double> values;
  Variable<double> zeta{"zeta"};
  Graph graph;
};

}  // namespace nas
