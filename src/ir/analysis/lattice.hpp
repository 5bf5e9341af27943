#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "ir/analysis/footprint.hpp"

namespace sennit::ir {

/// Evenly spaced elements, in any number of dimensions.
class Lattice {
 public:
  /// Of all that an access may touch.
  Lattice(const Footprint& access, const Box& range) : first_(access.first) {
    for (int d = 0; d < range.rank; ++d) add(access.step[d], range.extent(d));
  }
  /// Of a view, as if it began at `start`.
  Lattice(const Layout& layout, std::int64_t start) : first_{start, start + element_bytes(layout)} {
    for (int d = 0; d < layout.rank; ++d)
      add(layout.strides[d] * element_bytes(layout), layout.extents[d]);
  }

  /// It may be false of some that it does hold.
  [[nodiscard]] bool holds(const Lattice& inner) const {
    std::int64_t offset = inner.first_.lo - first_.lo;
    auto theirs = inner.moves_.begin();
    for (const auto& [step, moves] : moves_) {
      if (step < 0 || offset < 0) return false;
      std::int64_t needed = offset / step;
      for (; theirs != inner.moves_.end() && theirs->first > 0 && theirs->first % step == 0;
           ++theirs)
        needed += theirs->first / step * theirs->second;
      if (needed > moves) return false;
      offset %= step;
    }
    return theirs == inner.moves_.end() && offset >= 0 &&
           first_.lo + offset + (inner.first_.hi - inner.first_.lo) <= first_.hi;
  }

 private:
  void add(std::int64_t step, std::int64_t extent) {
    if (step != 0 && extent > 1) moves_[step] += extent - 1;
  }

  Interval first_;
  std::map<std::int64_t, std::int64_t, std::greater<>> moves_;  // by their size in bytes
};

}  // namespace sennit::ir
