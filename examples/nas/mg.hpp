// NAS MG: four multigrid V-cycles for Poisson's equation on a periodic cube.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "generator.hpp"

namespace nas {

struct Mg {
  /// Points 1 to n in each dimension, between ghosts.
  using Grid = View<double, 3>;
  /// Of a point, and of its neighbours across a face, an edge and a corner.
  using Weights = std::array<double, 4>;

  struct Problem {
    std::int64_t n;
    double norm;
  };
  static constexpr std::array<Problem, 3> problems{
      {{32, 5.307707005734e-5}, {128, 6.467329375339e-6}, {256, 2.433365309069e-6}}};
  static constexpr Weights poisson{-8.0 / 3, 0, 1.0 / 6, 1.0 / 12},
      smoother{-3.0 / 8, 1.0 / 32, -1.0 / 64, 0}, restriction{0.5, 0.25, 0.125, 0.0625};
  static constexpr int cycles = 4;

  struct Level {
    Grid r, z;
  };

  explicit Mg(Class size) : problem(problems[static_cast<int>(size)]), v(make_charges(problem.n)) {
    for (std::int64_t n = problem.n; n >= 2; n /= 2)
      levels.push_back({make_grid("r", n), make_grid("z", n)});
    graph = capture([&, r = levels[0].r, u = levels[0].z] {
      fill(u, 0);
      deep_copy(r, v);
      repeat(cycles, [&] {
        cycle(0, v);
        residual(r, v, u);
      });
      const Scalar<double> sum = parallel_reduce(
          "norm", points(r), Sum<double>{},
          [=](Index k, Index j, Index i, auto& s) { s += r(k, j, i) * r(k, j, i); });
      norm = sqrt(sum / (problem.n * problem.n * problem.n));
    });
  }

  [[nodiscard]] bool verified() const { return std::abs(norm.get() / problem.norm - 1) < 1e-8; }

  static Grid make_grid(const char* label, std::int64_t n) { return {label, n + 2, n + 2, n + 2}; }
  static MDRange<3> points(const Grid& grid) {
    const std::int64_t end = grid.extent(0) - 1;
    return {{1, 1, 1}, {end, end, end}};
  }

  static Val<double> apply(const Weights& weights, const Grid& grid, Index k, Index j, Index i) {
    std::array<Val<double>, 4> sums;
    for (int n = 0; n < 27; ++n) {
      const int dk = n / 9 - 1, dj = n / 3 % 3 - 1, di = n % 3 - 1,
                apart = dk * dk + dj * dj + di * di;
      if (weights[apart] != 0) sums[apart] += grid(k + dk, j + dj, i + di);
    }
    return weights[0] * sums[0] + weights[1] * sums[1] + weights[2] * sums[2] +
           weights[3] * sums[3];
  }

  static void fill_ghosts(const Grid& g) {
    const std::int64_t n = g.extent(0) - 2;
    const MDRange<2> face({0, 0}, {n + 2, n + 2});
    parallel_for("ghosts i", face, [=](Index k, Index j) {
      g(k, j, 0) = g(k, j, n);
      g(k, j, n + 1) = g(k, j, 1);
    });
    parallel_for("ghosts j", face, [=](Index k, Index i) {
      g(k, 0, i) = g(k, n, i);
      g(k, n + 1, i) = g(k, 1, i);
    });
    parallel_for("ghosts k", face, [=](Index j, Index i) {
      g(0, j, i) = g(n, j, i);
      g(n + 1, j, i) = g(1, j, i);
    });
  }

  static void residual(const Grid& r, const Grid& right, const Grid& z) {
    parallel_for("residual", points(r), [=](Index k, Index j, Index i) {
      r(k, j, i) = right(k, j, i) - apply(poisson, z, k, j, i);
    });
    fill_ghosts(r);
  }

  /// Each coarse point sits on fine point 2i; the seven fine points just before it take averages.
  static void add_prolonged(const Grid& fine, const Grid& coarse) {
    parallel_for("prolong", points(coarse), [=](Index k, Index j, Index i) {
      for (int before = 0; before < 8; ++before) {
        Val<double> sum;
        double count = 0;
        for (int from = 0; from < 8; ++from) {
          if ((from & ~before) != 0) continue;
          sum += coarse(k - from / 4, j - from / 2 % 2, i - from % 2);
          ++count;
        }
        fine(2 * k - before / 4, 2 * j - before / 2 % 2, 2 * i - before % 2) += sum / count;
      }
    });
    fill_ghosts(fine);
  }

  /// Improves the level's z as a solution for `right`, given its residual r.
  void cycle(std::size_t level, const Grid& right) const {
    const Grid r = levels[level].r, z = levels[level].z;
    if (level + 1 < levels.size()) {
      const Level coarse = levels[level + 1];
      parallel_for("restrict", points(coarse.r), [=](Index k, Index j, Index i) {
        coarse.r(k, j, i) = apply(restriction, r, 2 * k, 2 * j, 2 * i);
      });
      fill_ghosts(coarse.r);
      fill(coarse.z, 0);
      cycle(level + 1, coarse.r);
      add_prolonged(z, coarse.z);
      residual(r, right, z);
    }
    parallel_for("smooth", points(z),
                 [=](Index k, Index j, Index i) { z(k, j, i) += apply(smoother, r, k, j, i); });
    fill_ghosts(z);
  }

  /// +1 where the ten largest draws fall, and -1 at the ten smallest.
  static Grid make_charges(std::int64_t n) {
    const View<double> draws("draws", n * n * n);
    const View<std::int64_t> places("places", n * n * n);
    parallel_for("draw", draws.size(), [=](Index p) {
      draws(p) = generator_after(usual_seed, p).next();
      places(p) = p;
    });
    sort_by_key(draws, places);
    const Grid charges = make_grid("v", n);
    parallel_for("charges", 20, [=](Index c) {
      const Index p = places(select(c < 10, c, places.size() - 20 + c));
      charges(p / (n * n) + 1, p / n % n + 1, p % n + 1) = select(c < 10, -1, 1);
    });
    fill_ghosts(charges);
    return charges;
  }

  Problem problem;
  Grid v;
  std::vector<Level> levels;
  Scalar<double> norm;
  Graph graph;
};

}  // namespace nas
