#include "benchmarks/contender.hpp"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

namespace sennit::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double warm_up_seconds = 0.004;
constexpr double round_seconds = 0.02;
constexpr double batch_seconds = 0.0005;
/// Long enough for the other runtime's threads to stop spinning.
constexpr auto settling_time = std::chrono::milliseconds(15);

/// Binds OpenMP's threads, this one included, each to a CPU; afterwards frees this one for Sennit.
class BoundThreads {
 public:
  BoundThreads() {
    sched_getaffinity(0, sizeof before_, &before_);
    omp_set_num_threads(system_info().threads);
    if (omp_get_proc_bind() != omp_proc_bind_false) return;  // OpenMP has done it
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &before_)) cpus.push_back(cpu);
    }
#pragma omp parallel
    {
      cpu_set_t one;
      CPU_ZERO(&one);
      CPU_SET(cpus[omp_get_thread_num() % cpus.size()], &one);
      sched_setaffinity(0, sizeof one, &one);
    }
  }
  BoundThreads(const BoundThreads&) = delete;
  BoundThreads& operator=(const BoundThreads&) = delete;
  ~BoundThreads() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  return values[std::lround(fraction * static_cast<double>(values.size() - 1))];
}

}  // namespace

std::vector<double> Contender::result() {
  const auto bound = runner_ == Runner::OpenMp ? std::make_unique<BoundThreads>() : nullptr;
  workload_.reset();
  run_();
  run_();
  return workload_.result(runner_ == Runner::Sennit);
}

void Contender::time_round() {
  std::this_thread::sleep_for(settling_time);
  const auto bound = runner_ == Runner::OpenMp ? std::make_unique<BoundThreads>() : nullptr;
  time_batches(warm_up_seconds);
  rounds_.push_back(time_batches(round_seconds));
}

void Contender::time_once() {
  workload_.reset_for_timing();
  const auto start = Clock::now();
  run_();
  rounds_.push_back(std::chrono::duration<double>(Clock::now() - start).count());
}

Timing Contender::timing() const {
  if (rounds_.empty()) return {};
  const double median = quantile(rounds_, 0.5);
  return {median, (quantile(rounds_, 0.75) - quantile(rounds_, 0.25)) / median};
}

double Contender::time_batches(double seconds) {
  const int limit = workload_.runs_per_reset();
  std::vector<double> times;
  for (double spent = 0; spent < seconds;) {
    workload_.prepare_for(batch_);
    const auto start = Clock::now();
    for (int k = 0; k < batch_; ++k) run_();
    const double elapsed = std::chrono::duration<double>(Clock::now() - start).count();
    spent += elapsed;
    times.push_back(elapsed / batch_);
    batch_ =
        static_cast<int>(std::clamp(batch_seconds / times.back(), 1.0, limit > 0 ? limit : 1e6));
  }
  return quantile(times, 0.5);
}

bool agree(const std::vector<double>& expected, const std::vector<double>& actual,
           double tolerance) {
  return std::ranges::equal(expected, actual, [=](double a, double b) {
    return std::abs(a - b) <= tolerance * std::abs(a);
  });
}

}  // namespace sennit::bench
