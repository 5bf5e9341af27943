#include "benchmarks/ranks/timing.hpp"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

namespace sennit::bench {
namespace {

double seconds_for(const std::function<void()>& action, int calls) {
  MPI_Barrier(MPI_COMM_WORLD);
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) action();
  double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds / calls;
}

void start_mpi() {
  int started = 0;
  MPI_Initialized(&started);
  if (started != 0) return;
  MPI_Init(nullptr, nullptr);
  std::atexit([] { MPI_Finalize(); });
}

}  // namespace

std::vector<Timing> time_together(const std::vector<std::function<void()>>& actions, double seconds,
                                  int rounds) {
  std::vector<int> calls;
  for (const auto& action : actions) {
    int count = 1;
    seconds_for(action, count);  // it may compile
    while (seconds_for(action, count) * count < seconds / 2) count *= 2;
    calls.push_back(count);
  }
  std::vector<std::vector<double>> samples(actions.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t k = 0; k < actions.size(); ++k)
      samples[k].push_back(seconds_for(actions[k], calls[k]));
  }
  std::vector<Timing> timings;
  for (std::vector<double>& times : samples) {
    std::ranges::sort(times);
    const double median = times[rounds / 2];
    timings.push_back({median, (times[3 * rounds / 4] - times[rounds / 4]) / median});
  }
  return timings;
}

}  // namespace sennit::bench

extern "C" const sennit::bench::RankSuite sennit_rank_suite{
    sennit::bench::start_mpi, sennit::bench::time_collective, sennit::bench::time_overlap};
