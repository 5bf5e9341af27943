// Long runs of the C++ API: soak_probe NAME COUNT.
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <sennit/sennit.hpp>
#include <string>

#include "soak.hpp"

using namespace sennit;

namespace {

Scalar<double> smoothed_sum(const View<double>& x) {
  const View<double> t("t", x.size());
  parallel_for("smooth", Range(1, x.size() - 1), [=](Index i) { t(i) = x(i - 1) + x(i + 1); });
  return parallel_reduce("sum", x.size(), Sum<double>{}, [=](Index i, auto& sum) { sum += t(i); });
}

void replays(long count) {
  const View<double> x("x", 8192);
  const Variable<double> total("total");
  const Graph graph = capture([&] { total += smoothed_sum(x); });
  soak(count, [&](long /*k*/) { graph.launch(); });
}

/// Each has new views, of a new size.
void captures(long count) {
  soak(count, [](long k) {
    const View<double> x("x", 100 + k % 5000);
    capture([&] { sennit::fill(x, smoothed_sum(x)); }).launch();
    smoothed_sum(x).get();
  });
}

/// Each body spells out its number, so that it is another kernel.
void compiles(long count) {
  const View<double> x("x", 100);
  soak(count, [&](long k) {
    parallel_for("spell", 100, [&](Index i) {
      Val<double> value = x(i);
      for (long bits = k; bits > 1; bits /= 2) value = bits % 2 ? value + x(i) : min(value, 1);
      x(i) = value;
    });
    fence();
  });
}

/// Prints the CPU time that a sleep of `count` takes, in microseconds.
void idling(long count) {
  const auto used = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
  };
  const View<double> x("x", 1 << 18);
  capture([&] { sennit::fill(x, smoothed_sum(x)); }).launch_async().wait();
  usleep(100'000);
  const long before = used();
  usleep(count);
  std::printf("%ld\n", used() - before);
}

/// Prints the sum and the last of `count` bytes, which hold their indices modulo 3.
void bytes(long count) {
  const View<std::int8_t> x("x", count);
  parallel_for("set", count, [=](Index i) { x(i) = i % 3; });
  fence();
  const Scalar<long> total =
      parallel_reduce("sum", count, Sum<long>{}, [=](Index i, auto& sum) { sum += x(i); });
  std::printf("%ld %d\n", total.get(), x.host_read()(count - 1));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(long)> programs{{"replays", replays},
                                                       {"captures", captures},
                                                       {"compiles", compiles},
                                                       {"idling", idling},
                                                       {"bytes", bytes}};
  programs.at(argc > 2 ? argv[1] : "")(std::stol(argv[2]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
