#pragma once

#include "tune/space.hpp"

namespace sennit::tune {

/// The answer to Word::Compile.
struct Compiled {
  Hash code;
  std::vector<Axis> space;

  static void fields(auto& self, auto& archive) { archive(self.code, self.space); }
};

/// The answer to Word::Check, of one run.
struct Checked {
  Hash results;
  double seconds = 0;
};

/// Word::Time, whose answer is the seconds for each run.
struct Timing {
  std::string config;
  int runs = 1;

  static void fields(auto& self, auto& archive) { archive(self.config, self.runs); }
};

/// A run that is shorter is timed in batches, after one that warms the caches.
inline constexpr double long_run_seconds = 0.01;

}  // namespace sennit::tune
