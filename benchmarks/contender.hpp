// One version of a workload, timed a round at a time so that versions can take turns.
#pragma once

#include <functional>

#include "benchmarks/suite.hpp"
#include "benchmarks/workload.hpp"

namespace sennit::bench {

enum class Runner : std::uint8_t { Sennit, OpenMp, Cuda };

class Contender {
 public:
  Contender(Workload& workload, Runner runner, std::function<void()> run)
      : workload_(workload), runner_(runner), run_(std::move(run)) {}

  /// Two runs, so that state carried from one to the next is checked too.
  std::vector<double> result();
  void time_round();
  /// A round of one run, which shows only that it can be timed.
  void time_once();
  /// The median time of one run, over at least so long.
  double time_batches(double seconds);
  [[nodiscard]] Timing timing() const;

 private:
  Workload& workload_;
  Runner runner_;
  std::function<void()> run_;
  int batch_ = 1;
  std::vector<double> rounds_;
};

bool agree(const std::vector<double>& expected, const std::vector<double>& actual,
           double tolerance = 1e-9);

}  // namespace sennit::bench
