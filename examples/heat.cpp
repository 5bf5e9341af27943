// A time loop written sweep by sweep becomes one wavefront. Prints the graph for Graphviz:
//   example_heat | dot -Tsvg > heat.svg
#include <cstdio>
#include <sennit/sennit.hpp>

using namespace sennit;

int main() try {
  const int n = 1024;
  const MDRange<2> interior({1, 1}, {n - 1, n - 1});
  View<double, 2> u("u", n, n), next("next", n, n);
  parallel_for("hot spot", interior,
               [=](Index i, Index j) { u(i, j) = select(i + j < n / 4, 1.0, 0.0); });

  const Graph advance = capture([&] {
    repeat(25, [&] {
      parallel_for("diffuse", interior, [=](Index i, Index j) {
        next(i, j) = 0.2 * (u(i, j) + u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
      });
      parallel_for("cool", interior, [=](Index i, Index j) { next(i, j) *= 0.999; });
      parallel_for("insulate sides", n, [=](Index i) {
        next(i, 0) = next(i, 1);
        next(i, n - 1) = next(i, n - 2);
      });
      rotate(u, next);
    });
    const Scalar<double> heat =
        parallel_reduce("total heat", interior, Sum<double>{},
                        [=](Index i, Index j, Val<double>& sum) { sum += u(i, j); });
    on_host("report", {heat}, {}, [=] { std::fprintf(stderr, "heat: %g\n", heat.get()); });
  });
  advance.launch();
  std::fprintf(stderr, "%s", advance.profile().table.c_str());
  std::printf("%s", advance.dot().c_str());
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
