// Three readable loops become two kernels, and the temporary between them is never allocated.
#include <cstdio>
#include <sennit/sennit.hpp>

using namespace sennit;

int main() try {
  const int n = 1'000'000;
  View<double> x("x", n), y("y", n);
  parallel_for("init", n, [=](Index i) { x(i) = sin(i); });

  const Graph normalise = capture([&] {
    View<double> square("square", n);
    parallel_for("square", n, [=](Index i) { square(i) = x(i) * x(i); });
    Scalar<double> norm = sqrt(parallel_reduce(
        "sum", n, Sum<double>{}, [=](Index i, Val<double>& sum) { sum += square(i); }));
    parallel_for("scale", n, [=](Index i) { y(i) = x(i) / norm(); });
  });
  normalise.launch();
  std::printf("%sy(1) = %g\n", normalise.explain().c_str(), y.host_read()(1));
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
