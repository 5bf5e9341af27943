// Stream compaction: a scan packs the chosen values, and their count sizes the next loop.
#include <cstdio>
#include <sennit/sennit.hpp>

using namespace sennit;

int main() try {
  const int n = 1'000'000;
  const View<double> x("x", n), packed("packed", n);
  parallel_for("draw", n, [=](Index i) { x(i) = Random(2024, i).normal(); });

  Scalar<double> mean;
  const Graph tail = capture([&] {
    const View<bool> keep("keep", n);
    parallel_for("choose", n, [=](Index i) { keep(i) = x(i) > 1; });
    const Scalar<int> count =
        parallel_scan("pack", n, Sum<int>{}, [=](Index i, Val<int>& place, bool final) {
          if_(keep(i), [&] {
            if (final) packed(place) = x(i);
            place += 1;
          });
        });
    mean = parallel_reduce("sum", count, Sum<double>{},
                           [=](Index k, auto& sum) { sum += packed(k); }) /
           count;
  });
  tail.launch();
  std::printf("%smean above 1: %.2f\n", tail.explain().c_str(), mean.get());
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
