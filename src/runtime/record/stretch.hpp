// The parts into which `repeat` cuts a recording, to find those that repeat.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/record/recording.hpp"

namespace sennit::runtime {

/// Slots that hand a value on from pass to pass, as in `total = total + s`. A pass makes the last,
/// and reads in each of the others what the next one held in the pass before.
using Carry = std::vector<int>;

/// Either the nodes recorded between two ends of passes, or one Control that runs `body` `count`
/// times.
struct Stretch {
  Recording::Mark begin;
  Recording::Mark end;
  std::size_t nodes = 0;   // not counting those in bodies
  std::int64_t count = 0;  // 0 if it is not rolled up
  std::vector<Stretch> body;
  std::vector<Carry> carries;
};

/// The values of a host number or a callback on successive runs of its node, run-length encoded.
template <class T>
struct Series {
  struct Run {
    T value;
    std::int64_t length;
  };
  std::vector<Run> runs;
};

/// What differs between the passes that have been rolled up, by its index in the program.
struct Variations {
  std::map<int, Series<ir::Bits>> numbers;
  std::map<int, Series<std::shared_ptr<const graph::Callback>>> callbacks;
};

}  // namespace sennit::runtime
