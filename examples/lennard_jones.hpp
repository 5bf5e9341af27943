// Molecular dynamics in a periodic box: Lennard-Jones forces from cell lists, and velocity Verlet.
#pragma once

#include <array>
#include <cmath>
#include <sennit/sennit.hpp>

namespace md {

using namespace sennit;

struct LennardJones {
  using Vectors = View<double, 2>;
  static constexpr double density = 0.8442, cutoff = 2.5, dt = 0.005, temperature = 1.44;

  /// Four atoms to each of `lattice`^3 cubes, face-centred. `lattice` is at least 5.
  explicit LennardJones(int lattice)
      : side(lattice),
        atoms(4 * lattice * lattice * lattice),
        box(std::cbrt(atoms / density)),
        cells(static_cast<int>(box / cutoff)),
        x("x", ColumnMajor{}, atoms, 3),
        v("v", ColumnMajor{}, atoms, 3),
        f("f", ColumnMajor{}, atoms, 3) {
    start();
    step = capture([&] {
      kick();
      parallel_for("drift", MDRange<2>({0, 0}, {atoms, 3}), [&](Index i, Index d) {
        const auto moved = x(i, d) + dt * v(i, d);
        x(i, d) = moved - box * floor(moved / box);
      });
      find_forces();
      kick();
    });
  }

  void start() const {
    parallel_for("start", atoms, [&](Index i) {
      Random random(1, i);
      const std::array cube{i / 4 / side / side, i / 4 / side % side, i / 4 % side};
      for (int d = 0; d < 3; ++d) {
        x(i, d) = (cube[d] + select((i % 4 == 3) | (i % 4 == d), 0.25, 0.75)) * box / side;
        v(i, d) = std::sqrt(temperature) * random.normal();
      }
    });
    find_forces();
  }

  [[nodiscard]] Scalar<double> energy() const {
    return potential +
           parallel_reduce("kinetic", MDRange<2>({0, 0}, {atoms, 3}), Sum<double>{},
                           [&](Index i, Index d, auto& sum) { sum += v(i, d) * v(i, d) / 2; });
  }

  void kick() const {
    parallel_for("kick", MDRange<2>({0, 0}, {atoms, 3}),
                 [&](Index i, Index d) { v(i, d) += dt / 2 * f(i, d); });
  }

  [[nodiscard]] Val<int> cell_along(int d, Index i) const {
    return min(cast<int>(x(i, d) * (cells / box)), cells - 1);
  }

  /// Sorts the atoms by cell, and returns where each cell's begin.
  [[nodiscard]] View<int> sort_into_cells() const {
    const View<int> cell("cell", atoms), first("first", cells * cells * cells + 1);
    parallel_for("bin", atoms, [&](Index i) {
      cell(i) = (cell_along(0, i) * cells + cell_along(1, i)) * cells + cell_along(2, i);
      atomic_add(first(cell(i)), 1);
    });
    parallel_scan("first", first.size(), Sum<int>{}, [&](Index c, Val<int>& partial, bool final) {
      const Val<int> count = first(c);
      if (final) first(c) = partial;
      partial += count;
    });
    sort_by_key(cell, x, v);
    return first;
  }

  void find_forces() const {
    const View<int> first = sort_into_cells();
    const double at_cutoff = 4 * (std::pow(cutoff, -12) - std::pow(cutoff, -6));
    potential.set(parallel_reduce("forces", atoms, Sum<double>{}, [&](Index i, auto& energy) {
      const std::array home{cell_along(0, i), cell_along(1, i), cell_along(2, i)};
      std::array<Val<double>, 3> force;
      for (Index near : serial(0, 27)) {
        const std::array offset{near / 9, near / 3 % 3, near % 3};
        std::array<Val<double>, 3> mine;  // as the cell's atoms see it, across the box's walls
        Index cell = 0;
        for (int d = 0; d < 3; ++d) {
          const Index c = home[d] + offset[d] - 1, walls = select(c < 0, -1, c >= cells);
          mine[d] = x(i, d) - box * walls;
          cell = cell * cells + c - cells * walls;
        }
        const auto sums = parallel_reduce(
            inner(first(cell), first(cell + 1)), Sum<std::array<double, 4>>{},
            [&](Index j, auto& sum) {
              const std::array apart{mine[0] - x(j, 0), mine[1] - x(j, 1), mine[2] - x(j, 2)};
              const auto r2 = apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
              return_if((r2 >= cutoff * cutoff) | (j == i));
              const auto inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
              for (int d = 0; d < 3; ++d)
                sum(d) += 48 * inverse6 * (inverse6 - 0.5) * inverse2 * apart[d];
              sum(3) += 4 * inverse6 * (inverse6 - 1) - at_cutoff;
            });
        for (int d = 0; d < 3; ++d) force[d] += sums(d);
        energy += sums(3) / 2;
      }
      for (int d = 0; d < 3; ++d) f(i, d) = force[d];
    }));
  }

  int side, atoms;
  double box;
  int cells;  // along an edge
  Vectors x, v, f;
  Variable<double> potential{"potential"};
  Graph step;
};

}  // namespace md
