#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <vector>

#include "ir/layout.hpp"

namespace sennit::passes {

/// Some of one buffer's bytes.
class ByteSet {
 public:
  void add(ir::Interval bytes) {
    if (bytes.empty()) return;
    auto run = runs_.lower_bound(bytes.lo);
    for (; run != runs_.end() && run->second <= bytes.hi; run = runs_.erase(run)) {
      bytes = {std::min(bytes.lo, run->second), std::max(bytes.hi, run->first)};
    }
    runs_.emplace(bytes.hi, bytes.lo);
  }

  void add(const ByteSet& other) {
    for (const auto& [hi, lo] : other.runs_) add(ir::Interval{lo, hi});
  }

  void remove(ir::Interval bytes) {
    if (bytes.empty()) return;
    auto run = runs_.upper_bound(bytes.lo);
    while (run != runs_.end() && run->second < bytes.hi) {
      if (run->second < bytes.lo) runs_.emplace(bytes.lo, run->second);
      if (run->first > bytes.hi) {
        run->second = bytes.hi;
        return;
      }
      run = runs_.erase(run);
    }
  }

  [[nodiscard]] bool overlaps(ir::Interval bytes) const {
    const auto run = runs_.upper_bound(bytes.lo);
    return !bytes.empty() && run != runs_.end() && run->second < bytes.hi;
  }

  [[nodiscard]] bool holds(ir::Interval bytes) const {
    const auto run = runs_.lower_bound(bytes.hi);
    return bytes.empty() || (run != runs_.end() && run->second <= bytes.lo);
  }

  /// `byte` must be in the set.
  [[nodiscard]] ir::Interval run_holding(std::int64_t byte) const {
    const auto run = runs_.upper_bound(byte);
    return {run->second, run->first};
  }

  /// In order.
  [[nodiscard]] std::vector<ir::Interval> runs(
      ir::Interval within = {0, std::numeric_limits<std::int64_t>::max()}) const {
    std::vector<ir::Interval> found;
    for (auto run = runs_.upper_bound(within.lo);
         !within.empty() && run != runs_.end() && run->second < within.hi; ++run)
      found.push_back(within.within({run->second, run->first}));
    return found;
  }

  [[nodiscard]] std::int64_t size() const {
    std::int64_t bytes = 0;
    for (const auto& [hi, lo] : runs_) bytes += hi - lo;
    return bytes;
  }

 private:
  std::map<std::int64_t, std::int64_t> runs_;  // each run's start, by its end
};

}  // namespace sennit::passes
