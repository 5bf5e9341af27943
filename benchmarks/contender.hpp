// One version of a workload, timed a round at a time so that versions can take turns.
#pragma once

#include <functional>

#include "benchmarks/suite.hpp"
#include "benchmarks/workload.hpp"

namespace sennit::bench {

inline constexpr int rounds = 9;

class Contender {
 public:
  Contender(Workload& workload, bool is_sennit, std::function<void()> run)
      : workload_(workload), is_sennit_(is_sennit), run_(std::move(run)) {}

  /// Two runs, so that state carried from one to the next is checked too.
  std::vector<double> result();
  void time_round();
  /// The median time of one run, over at least so long.
  double time_batches(double seconds);
  [[nodiscard]] Timing timing() const;

 private:
  Workload& workload_;
  bool is_sennit_;
  std::function<void()> run_;
  int batch_ = 1;
  std::vector<double> rounds_;
};

bool agree(const std::vector<double>& expected, const std::vector<double>& actual);

}  // namespace sennit::bench
