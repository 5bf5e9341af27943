// What SENNIT_EXPLAIN prints at exit about a program's C++ loops.
#pragma once

#include <chrono>

#include "passes/schedule.hpp"

namespace sennit::plain {

class Stopwatch {
 public:
  explicit Stopwatch(bool is_on) : is_on_(is_on) { lap(); }

  /// Seconds since the last lap. Zero if it is off.
  double lap() {
    if (!is_on_) return 0;
    const auto before = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  bool is_on_;
  std::chrono::steady_clock::time_point last_;
};

namespace report {

/// Gives its number.
int add_graph(std::shared_ptr<const passes::Schedule> schedule);
void note_run(int graph, double seconds, double seconds_compiling);
void note_translated();
void note_native(const Source& source, const std::string& reason, double seconds);

}  // namespace report
}  // namespace sennit::plain
