// One measurement in a fresh process, for measure.py: limits_probe NAME SIZE. Prints seconds.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/chain.hpp"

namespace {

using namespace sennit;
using Count = std::int64_t;

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

View<double> input(Count n) {
  const View<double> x("x", n);
  const auto on_host = x.host();
  for (Count i = 0; i < n; ++i) on_host(i) = 1.0 / static_cast<double>(i + 1);
  return x;
}

Graph chain_of(const View<double>& x, const View<double>& y, Scalar<double>& sum) {
  const Count n = x.size();
  return capture([&] { sum = bench::chain(x, y, {"a", n}, {"b", n}, {"c", n}, {"d", n}); });
}

double first_result(Count n) {
  Scalar<double> sum;
  return seconds_for([&] {
    chain_of(input(n), input(n), sum).launch();
    sum.get();
  });
}

double replay(Count n) {
  Scalar<double> sum;
  const Graph graph = chain_of(input(n), input(n), sum);
  std::vector<double> times(9);
  for (double& time : times) time = seconds_for([&] { graph.launch(); });
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// Ten loops a step: some fuse, some reduce, and some pipeline.
double many_loops(Count loops) {
  constexpr Count n = 4096;
  const View<double> u = input(n), v = input(n);
  const auto build = [&](Count steps) {
    capture([&] {
      for (Count step = 0; step < steps; ++step) {
        const Scalar<double> sum = bench::chain(u, v, {"a", n}, {"b", n}, {"c", n}, {"d", n});
        parallel_for("scale", n, [&](Index i) { u(i) /= 1 + sum(); });
        for (int sweep = 0; sweep < 2; ++sweep) {
          parallel_for("there", Range(1, n - 1), [&](Index i) { v(i) = u(i - 1) + u(i + 1); });
          parallel_for("back", Range(1, n - 1), [&](Index i) { u(i) = v(i - 1) - v(i + 1); });
        }
      }
    }).prepare();
  };
  build(3);  // compiles
  return seconds_for([&] { build(loops / 10); });
}

/// The first result of one loop whose body is a long sum.
double many_terms(Count terms) {
  constexpr Count n = 10'000;
  const View<double> x = input(n + terms), y = input(n);
  const auto sum_of = [&](Count count) {
    parallel_for("filter", n, [&](Index i) {
      Val<double> sum = 0;
      for (Count k = 0; k < count; ++k) sum += 0.5 * static_cast<double>(k) * x(i + k);
      y(i) = sum;
    });
    fence();
  };
  sum_of(2);  // starts the compiler
  return seconds_for([&] { sum_of(terms); });
}

/// Recording a time loop of one sweep a pass. With a `dt`, a host number changes on each.
double record_passes(Count passes, double dt) {
  constexpr Count n = 4096;
  const View<double> a = input(n), b = input(n);
  return seconds_for([&] {
    const Graph graph = capture([&] {
      const View<double>*u = &a, *v = &b;
      double t = 0;
      repeat(passes, [&] {
        t += dt;
        parallel_for("sweep", Range(1, n - 1),
                     [&](Index i) { (*v)(i) = ((*u)(i - 1) + (*u)(i + 1)) / 2 + t; });
        std::swap(u, v);
      });
    });
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, double (*)(Count)> measurements{
      {"first-result", first_result},
      {"replay", replay},
      {"loops", many_loops},
      {"terms", many_terms},
      {"passes", [](Count passes) { return record_passes(passes, 0); }},
      {"timed-passes", [](Count passes) { return record_passes(passes, 0.5); }}};
  std::printf("%g\n", measurements.at(argc > 2 ? argv[1] : "")(std::stoll(argv[2])));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
