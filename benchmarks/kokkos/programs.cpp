// Kokkos programs that know nothing of Sennit. compare.py builds them twice. Each prints its time
// after a first call, and its result.
#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdio>
#include <map>
#include <numeric>
#include <string>
#include <vector>

namespace {

using Doubles = Kokkos::View<double*>;
using Grid = Kokkos::View<double**>;

double heat(int side) {
  const Kokkos::MDRangePolicy<Kokkos::Rank<2>> inside({1, 1}, {side - 1, side - 1});
  const Grid u("u", side, side), change("change", side, side);
  Kokkos::parallel_for(inside, KOKKOS_LAMBDA(int i, int j) { u(i, j) = (i * 7 + j * j) % 23; });
  for (int step = 0; step < 200'000'000 / (side * side); ++step) {
    Kokkos::parallel_for(
        inside, KOKKOS_LAMBDA(int i, int j) {
          change(i, j) = u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4 * u(i, j);
        });
    Kokkos::parallel_for(inside, KOKKOS_LAMBDA(int i, int j) { u(i, j) += 0.2 * change(i, j); });
  }
  return u(side / 2, side / 2);
}

double teams(int side) {
  using Teams = Kokkos::TeamPolicy<>;
  const Grid a("a", side, side);
  const Doubles x("x", side);
  Kokkos::parallel_for(
      side, KOKKOS_LAMBDA(int i) {
        x(i) = i % 5;
        for (int j = 0; j < side; ++j) a(i, j) = (i + 3 * j) % 11;
      });
  double total = 0;
  for (int step = 0; step < 400'000'000 / (side * side); ++step) {
    Kokkos::parallel_reduce(
        Teams(side, Kokkos::AUTO),
        KOKKOS_LAMBDA(const Teams::member_type& team, double& sum) {
          const int i = team.league_rank();
          double row = 0;
          Kokkos::parallel_reduce(
              Kokkos::TeamThreadRange(team, side), [&](int j, double& s) { s += a(i, j) * x(j); },
              row);
          Kokkos::single(Kokkos::PerTeam(team), [&] { sum += row * x(i); });
        },
        total);
  }
  return total;
}

struct Law {
  virtual ~Law() = default;
  virtual double apply(double x) const = 0;
};

struct Decay : Law {
  double apply(double x) const override { return 0.999 * x + 1; }
};

/// A virtual call keeps its loop with Kokkos.
double left(int count) {
  const Doubles x("x", count);
  const Decay decay;
  const Law* volatile hidden = &decay;
  const Law* law = hidden;
  for (int step = 0; step < 200'000'000 / count; ++step)
    Kokkos::parallel_for(count, KOKKOS_LAMBDA(int i) { x(i) = law->apply(x(i) + i); });
  return x(count - 1);
}

unsigned next(unsigned& state) { return (state = state * 1664525 + 1013904223) >> 8; }

double host_sort(int count) {
  std::vector<unsigned> keys(count);
  unsigned state = 1;
  for (unsigned& key : keys) key = next(state);
  std::sort(keys.begin(), keys.end());
  return keys[count / 3];
}

double host_map(int count) {
  unsigned state = 1;
  double size = 0;
  for (int pass = 0; pass < 2'000'000 / count; ++pass) {
    std::map<std::string, std::vector<int>> lists;
    for (int k = 0; k < count; ++k) lists[std::to_string(next(state) % count)].push_back(k);
    size += static_cast<double>(lists.size());
  }
  return size;
}

double host_loops(int count) {
  std::vector<double> x(count, 1), y(count);
  std::vector<int> picks(count);
  unsigned state = 1;
  for (int& pick : picks) pick = static_cast<int>(next(state) % count);
  for (int step = 0; step < 300'000'000 / count; ++step) {
    for (int k = 0; k < count; ++k) y[k] = 0.5 * x[picks[k]] + k % 3;
    x.swap(y);
  }
  return std::accumulate(x.begin(), x.end(), 0.0);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, double (*)(int)> programs{
      {"heat", heat},           {"teams", teams},       {"left", left},
      {"host_sort", host_sort}, {"host_map", host_map}, {"host_loops", host_loops}};
  if (argc < 3 || programs.count(argv[1]) == 0) return 2;
  const auto program = programs.find(argv[1])->second;
  const auto size = static_cast<int>(std::strtol(argv[2], nullptr, 10));
  Kokkos::initialize();
  program(size);
  const Kokkos::Timer timer;
  const double result = program(size);
  std::printf("%g %.17g\n", timer.seconds(), result);
  Kokkos::finalize();
}
