// Other shapes of work in two and three dimensions.
#include "benchmarks/shape.hpp"

namespace sennit::bench {
namespace grids {
namespace {

template <class T>
using Grid = Views<T, 2>;
template <class T>
using Cube = Views<T, 3>;

template <class T>
MDRange<2> inside(const Grid<T>& a, Count margin) {
  return {{margin, margin}, {a.u.extent(0) - margin, a.u.extent(1) - margin}};
}

template <class T>
MDRange<3> inside(const Cube<T>& a, Count margin) {
  return {{margin, margin, margin},
          {a.u.extent(0) - margin, a.u.extent(1) - margin, a.u.extent(2) - margin}};
}

/// Calls `sweep(from, to)`.
template <class T, int Rank, class Sweep>
Total back_and_forth(const Views<T, Rank>& a, Sweep sweep) {
  for (int step = 0; step < shapes::sweeps; step += 2) {
    sweep(a.u, a.v);
    sweep(a.v, a.u);
  }
  return {};
}

template <class T>
Val<T> five_point(const View<T, 2>& u, const Index& i, const Index& j) {
  return 0.2 * (u(i, j) + u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
}

Val<double> seven(const View<double, 3>& u, const Index& i, const Index& j, const Index& k) {
  return 0.4 * u(i, j, k) + 0.1 * (u(i, j, k - 1) + u(i, j, k + 1) + u(i, j - 1, k) +
                                   u(i, j + 1, k) + u(i - 1, j, k) + u(i + 1, j, k));
}

template <class T>
Total heat(const Grid<T>& a) {
  return back_and_forth(a, [&](const auto& u, const auto& v) {
    parallel_for("jacobi", inside(a, 1), [&](Index i, Index j) { v(i, j) = five_point(u, i, j); });
  });
}

Total wide(const Grid<double>& a) {
  return back_and_forth(a, [&](const auto& u, const auto& v) {
    parallel_for("wide", inside(a, 3), [&](Index i, Index j) {
      Val<double> sum = 0.4 * u(i, j);
      for (int d = 1; d <= 3; ++d)
        sum += 0.05 * (u(i, j - d) + u(i, j + d) + u(i - d, j) + u(i + d, j));
      v(i, j) = sum;
    });
  });
}

Total boundaries(const Grid<double>& a) {
  return back_and_forth(a, [&, m = a.u.extent(0), n = a.u.extent(1)](const auto& u, const auto& v) {
    parallel_for("jacobi", inside(a, 1), [&](Index i, Index j) { v(i, j) = five_point(u, i, j); });
    parallel_for("west", m, [&](Index i) { v(i, 0) = v(i, 1); });
    parallel_for("east", m, [&](Index i) { v(i, n - 1) = v(i, n - 2); });
    parallel_for("north", n, [&](Index j) { v(0, j) = v(1, j); });
    parallel_for("south", n, [&](Index j) { v(m - 1, j) = v(m - 2, j); });
  });
}

Total edge_test(const Grid<double>& a) {
  return back_and_forth(a, [&, m = a.u.extent(0), n = a.u.extent(1)](const auto& u, const auto& v) {
    parallel_for("jacobi", inside(a, 0), [&](Index i, Index j) {
      if_((i > 0) & (i < m - 1) & (j > 0) & (j < n - 1), [&] { v(i, j) = five_point(u, i, j); },
          [&] { v(i, j) = u(i, j); });
    });
  });
}

Total flat_index(const Grid<double>& a) {
  return back_and_forth(a, [m = a.u.extent(0), n = a.u.extent(1)](const auto& u, const auto& v) {
    parallel_for("jacobi", (m - 2) * (n - 2), [&](Index flat) {
      const Index i = flat / (n - 2) + 1, j = flat % (n - 2) + 1;
      v(i, j) = five_point(u, i, j);
    });
  });
}

Total flat_residual(const Grid<double>& a) {
  const Count m = a.u.extent(0), n = a.u.extent(1);
  return parallel_reduce("residual", (m - 2) * (n - 2), Sum<double>{},
                         [&](Index flat, Val<double>& sum) {
                           const Index i = flat / (n - 2) + 1, j = flat % (n - 2) + 1;
                           const Val<double> change = five_point(a.u, i, j) - a.u(i, j);
                           sum += change * change;
                         });
}

Total torus(const Grid<double>& a) {
  return back_and_forth(a, [&, m = a.u.extent(0), n = a.u.extent(1)](const auto& u, const auto& v) {
    parallel_for("mean", inside(a, 0), [&](Index i, Index j) {
      v(i, j) = 0.25 * (u((i + m - 1) % m, j) + u((i + 1) % m, j) + u(i, (j + n - 1) % n) +
                        u(i, (j + 1) % n));
    });
  });
}

Total recurrence(const Grid<double>& a) {
  parallel_for("sweep", MDRange<2>({0, 1}, {a.u.extent(0), a.u.extent(1)}),
               [&](Index i, Index j) { a.v(i, j) = a.u(i, j) / (2 + a.v(i, j - 1)); });
  return {};
}

Total red_black(const Grid<double>& a) {
  const MDRange<2> half({1, 0}, {a.u.extent(0) - 1, (a.u.extent(1) - 2) / 2});
  for (int colour = 0; colour < 2; ++colour) {
    parallel_for("relax", half, [&](Index i, Index pair) {
      const Index j = 2 * pair + 1 + (i + colour) % 2;
      a.u(i, j) = five_point(a.u, i, j);
    });
  }
  return {};
}

Total life(const Grid<std::int32_t>& a) {
  return back_and_forth(a, [&](const auto& u, const auto& v) {
    parallel_for("life", inside(a, 1), [&](Index i, Index j) {
      const auto near = u(i - 1, j - 1) + u(i - 1, j) + u(i - 1, j + 1) + u(i, j - 1) +
                        u(i, j + 1) + u(i + 1, j - 1) + u(i + 1, j) + u(i + 1, j + 1);
      v(i, j) = ((near & 7) == 3) | (((near & 7) == 2) & (u(i, j) != 0));
    });
  });
}

Total scale(const Grid<double>& a) {
  parallel_for("scale", inside(a, 0),
               [&](Index i, Index j) { a.v(i, j) = 0.5 * a.v(i, j) + a.u(i, j); });
  return {};
}

Total unit_rows(const Grid<double>& a) {
  parallel_for("unit", a.u.extent(0), [&](Index i) {
    const Val<double> x = a.u(i, 0), y = a.u(i, 1), z = a.u(i, 2);
    const Val<double> by = 1 / (x * x + y * y + z * z);
    a.v(i, 0) = x * by, a.v(i, 1) = y * by, a.v(i, 2) = z * by;
  });
  return {};
}

Total norm(const Grid<double>& a) {
  return parallel_reduce("norm", inside(a, 0), Sum<double>{},
                         [&](Index i, Index j, Val<double>& sum) { sum += a.u(i, j) * a.u(i, j); });
}

Total transpose(const Grid<double>& a) {
  parallel_for("transpose", inside(a, 0), [&](Index i, Index j) { a.v(i, j) = a.u(j, i); });
  return {};
}

Total row_sums(const Grid<double>& a) {
  parallel_for("rows", a.u.extent(0), [&](Index i) {
    a.v(i, 0) = parallel_reduce("row", inner(a.u.extent(1)), Sum<double>{},
                                [&](Index j, Val<double>& sum) { sum += a.u(i, j) * a.w(0, j); });
  });
  return {};
}

Total serial_row_sums(const Grid<double>& a) {
  parallel_for("rows", a.u.extent(0), [&](Index i) {
    Val<double> sum = 0;
    for (const Index j : serial(0, a.u.extent(1))) sum += a.u(i, j) * a.w(0, j);
    a.v(i, 0) = sum;
  });
  return {};
}

Total column_sums(const Grid<double>& a) {
  parallel_for("columns", a.u.extent(1), [&](Index j) {
    Val<double> sum = 0;
    for (const Index i : serial(0, a.u.extent(0))) sum += a.u(i, j);
    a.v(0, j) = sum;
  });
  return {};
}

Total product(const Grid<double>& a) {
  parallel_for("product", inside(a, 0), [&](Index i, Index j) {
    Val<double> sum = 0;
    for (const Index k : serial(0, a.u.extent(1))) sum += a.u(i, k) * a.w(k, j);
    a.v(i, j) = sum;
  });
  return {};
}

Total seven_point(const Cube<double>& a) {
  return back_and_forth(a, [&](const auto& u, const auto& v) {
    parallel_for("jacobi", inside(a, 1),
                 [&](Index i, Index j, Index k) { v(i, j, k) = seven(u, i, j, k); });
  });
}

Total box(const Cube<double>& a) {
  return back_and_forth(a, [&](const auto& u, const auto& v) {
    parallel_for("box", inside(a, 1), [&](Index i, Index j, Index k) {
      Val<double> sum = 0;
      for (int d = 0; d < 27; ++d) sum += u(i + (d / 9 - 1), j + (d / 3 % 3 - 1), k + (d % 3 - 1));
      v(i, j, k) = sum * (1.0 / 27);
    });
  });
}

Total wave(const Cube<float>& a) {
  return back_and_forth(a, [&](const auto& u, const auto& v) {
    parallel_for("wave", inside(a, 4), [&](Index i, Index j, Index k) {
      Val<float> sum = -24 * u(i, j, k);
      for (int d = 1; d <= 4; ++d) {
        sum += u(i, j, k - d) + u(i, j, k + d) + u(i, j - d, k) + u(i, j + d, k) + u(i - d, j, k) +
               u(i + d, j, k);
      }
      v(i, j, k) = 2 * u(i, j, k) - v(i, j, k) + 0.01 * a.w(i, j, k) * sum;
    });
  });
}

Total flat_index_3d(const Cube<double>& a) {
  return back_and_forth(a, [n = a.u.extent(0)](const auto& u, const auto& v) {
    parallel_for("jacobi", n * n * n, [&](Index flat) {
      const Index i = flat / (n * n), j = flat / n % n, k = flat % n;
      if_((i > 0) & (i < n - 1) & (j > 0) & (j < n - 1) & (k > 0) & (k < n - 1),
          [&] { v(i, j, k) = seven(u, i, j, k); });
    });
  });
}

}  // namespace
}  // namespace grids

std::vector<Row> grid_shapes() {
  using namespace grids;
  return {
      shape_row("heat-float", {1001, 999}, heat<float>, shapes::heat<float>),
      shape_row("heat-odd", {301, 299}, heat<double>, shapes::heat<double>),
      shape_row("heat-tall", {50'000, 5}, heat<double>, shapes::heat<double>),
      shape_row("heat-tall", {20'000, 13}, heat<double>, shapes::heat<double>),
      shape_row("heat-thin", {5, 50'000}, heat<double>, shapes::heat<double>),
      shape_row("heat-deferred", {301, 299}, heat<double>, shapes::heat<double>, Calls::Deferred),
      shape_row("wide", {1001, 999}, wide, shapes::wide),
      shape_row("boundaries", {301, 299}, boundaries, shapes::boundaries),
      shape_row("boundaries", {2000, 2000}, boundaries, shapes::boundaries),
      shape_row("edge-test", {301, 299}, edge_test, shapes::edge_test),
      shape_row("edge-test", {4001, 3999}, edge_test, shapes::edge_test),
      shape_row("flat-index", {301, 299}, flat_index, shapes::flat_index),
      shape_row("flat-residual", {301, 299}, flat_residual, shapes::flat_residual),
      shape_row("torus", {301, 299}, torus, shapes::torus),
      shape_row("red-black", {302, 300}, red_black, shapes::red_black),
      shape_row("recurrence", {301, 299}, recurrence, shapes::recurrence),
      shape_row("life", {1001, 999}, life, shapes::life),
      shape_row("scale", {50'000, 3}, scale, shapes::scale),
      shape_row("unit-rows", {30'000, 3}, unit_rows, shapes::unit_rows),
      shape_row("norm", {100'000, 3}, norm, shapes::norm),
      shape_row("norm", {20'000, 13}, norm, shapes::norm),
      shape_row("norm", {10'000, 27}, norm, shapes::norm),
      shape_row("transpose", {1000, 1000}, transpose, shapes::transpose),
      shape_row("row-sums", {500, 500}, row_sums, shapes::row_sums),
      shape_row("serial-sums", {500, 500}, serial_row_sums, shapes::serial_row_sums),
      shape_row("column-sums", {500, 500}, column_sums, shapes::column_sums),
      shape_row("product", {200, 200}, product, shapes::product),
      shape_row("seven-point", {34, 34, 34}, seven_point, shapes::seven_point),
      shape_row("seven-point", {200, 200, 200}, seven_point, shapes::seven_point),
      shape_row("box", {100, 100, 100}, box, shapes::box),
      shape_row("wave", {150, 150, 150}, wave, shapes::wave),
      shape_row("flat-index", {50, 50, 50}, flat_index_3d, shapes::flat_index_3d),
  };
}

}  // namespace sennit::bench
