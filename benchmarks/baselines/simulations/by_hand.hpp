// What the simulations by hand share: memory for each thread, and a few rows that it reuses.
#pragma once

#include "benchmarks/baselines/simd.hpp"
#include "benchmarks/baselines/simulations/openmp.hpp"

namespace sennit::bench::simulations {
namespace {

/// Room for a row, to a whole number of cache lines that is odd, so that rows fall in unlike sets.
inline Count padded(Count length) { return ((length + 7) / 8 | 1) * 8; }

/// This thread's own, aligned to a cache line. It lasts until the thread asks again.
inline double* scratch(Count size) {
  struct alignas(64) Line {
    std::array<double, 8> values;
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) * 8 < size) lines.resize(size / 8 + 1);
  return lines.front().values.data();
}

/// The latest four rows of an intermediate field.
class Ring {
 public:
  static constexpr int rows = 4;

  /// It takes its rows from `memory`, and moves that on.
  Ring(double*& memory, Count stride) : first_(memory), stride_(stride) { memory += rows * stride; }

  double* operator[](Count row) const { return first_ + (row & (rows - 1)) * stride_; }

 private:
  double* first_;
  Count stride_;
};

}  // namespace
}  // namespace sennit::bench::simulations
