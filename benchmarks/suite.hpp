// The benchmark suite, as `sennit bench` sees it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <sennit/tune.hpp>
#include <string>
#include <vector>

namespace sennit::bench {

class Workload;

struct Row {
  std::string name;
  std::string shape;  // such as "256^2"
  std::int64_t size;  // in elements
  double target;      // speed-up over the loops; 0 where the goal is the time by hand
  std::function<std::unique_ptr<Workload>()> make;
  bool has_version_by_hand = true;
  /// If it is not 0, the version by hand is in Sennit too, and this ratio to its time is the goal.
  double most_over_sennit_by_hand = 0;
};

const std::vector<Row>& rows();
/// Other types, sizes and ways of writing such work, which users will bring.
const std::vector<Row>& other_shapes();
/// Loops whose iterations might collide.
const std::vector<Row>& colliding_rows();
/// Whole time steps.
const std::vector<Row>& simulation_rows();
/// One of each, only large enough to be checked.
const std::vector<Row>& tiny_simulation_rows();

struct Timing {
  double seconds = 0;  // the median round
  double spread = 0;   // the rounds' interquartile range, over the median
};

struct Measurement {
  Timing loops;
  Timing hand;  // zero, if there is no such version
  Timing sennit;
  std::vector<std::pair<std::string, Timing>> other_ways;  // of using Sennit
  bool same_result = false;

  [[nodiscard]] bool meets_target(const Row& row) const;
};

/// With the default config, whatever has been stored.
Measurement measure(const Row& row, int rounds);

TuneReport tune(const Row& row, const TuneOptions& options);

struct TunedMeasurement {
  TuneReport report;
  Timing untuned;
  Timing tuned;
  bool same_result = false;
  // Of a random search, if there was one.
  int random_trials = 0;
  std::string random_config;
  Timing random;
};

/// Tunes, searches at random in this process for `random_seconds`, and times what each found.
TunedMeasurement measure_tuned(const Row& row, const TuneOptions& options, double random_seconds);

}  // namespace sennit::bench
