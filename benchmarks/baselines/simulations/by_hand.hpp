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

/// Whether a few fields of so many cells are too large for any cache.
inline bool is_beyond_cache(Count cells) { return cells > 2'000'000; }

/// Copies a row without first reading its target. `end_streaming` must follow the last.
inline void stream_row(double* to, const double* from, Count length) {
  Count i = 0;
  for (; i < length && reinterpret_cast<std::uintptr_t>(to + i) % 64 != 0; ++i) to[i] = from[i];
  for (const Count end = i + (length - i) / 8 * 8; i < end; i += width)
    stream(to + i, load(from + i));
  for (; i < length; ++i) to[i] = from[i];
}
inline void end_streaming() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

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
