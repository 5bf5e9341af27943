// The benchmark suite, as `sennit bench` sees it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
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
};

const std::vector<Row>& rows();

struct Timing {
  double seconds = 0;  // the median round
  double spread = 0;   // the rounds' interquartile range, over the median
};

struct Measurement {
  Timing loops;
  Timing hand;  // zero, if there is no such version
  Timing sennit;
  bool same_result = false;

  [[nodiscard]] bool meets_target(const Row& row) const;
};

Measurement measure(const Row& row);

}  // namespace sennit::bench
