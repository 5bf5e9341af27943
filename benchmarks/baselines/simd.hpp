// Full-width vectors, and one parallel region, for the versions by hand.
#pragma once

#include <omp.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "benchmarks/baselines/baselines.hpp"

namespace sennit::bench {

#if defined(__AVX512F__)
inline constexpr Count width = 8;
#elif defined(__AVX__)
inline constexpr Count width = 4;
#else
inline constexpr Count width = 2;
#endif

using Pack = double __attribute__((vector_size(8 * width)));

inline Pack load(const double* from) {
  Pack pack;
  __builtin_memcpy(&pack, from, sizeof pack);
  return pack;
}

inline void store(double* to, Pack pack) { __builtin_memcpy(to, &pack, sizeof pack); }

/// Past the cache; `to` is aligned.
inline void stream(double* to, Pack pack) {
#if defined(__AVX512F__)
  _mm512_stream_pd(to, pack);
#elif defined(__AVX__)
  _mm256_stream_pd(to, pack);
#else
  store(to, pack);
#endif
}

inline double total(Pack pack) {
  double sum = 0;
  for (Count k = 0; k < width; ++k) sum += pack[k];
  return sum;
}

/// One thread's view of a region.
class Team {
 public:
  static constexpr int max_threads = 1024;
  struct alignas(128) Cell {
    double value;
  };

  Team(int self, int size, Cell* cells) : self_(self), size_(size), cells_(cells) {}

  [[nodiscard]] int self() const { return self_; }
  [[nodiscard]] int size() const { return size_; }

  /// This thread's share of [lo, hi), cut at multiples of `step` from `lo`.
  [[nodiscard]] Count begin(Count lo, Count hi, Count step = 1) const {
    return cut(self_, lo, hi, step);
  }
  [[nodiscard]] Count end(Count lo, Count hi, Count step = 1) const {
    return cut(self_ + 1, lo, hi, step);
  }

  void barrier() const {
    if (size_ == 1) return;
#pragma omp barrier
  }

  /// Over all threads, for the price of one barrier.
  double sum(double mine) {
    return combined(mine, [](double a, double b) { return a + b; });
  }
  double least(double mine) {
    return combined(mine, [](double a, double b) { return b < a ? b : a; });
  }

 private:
  template <class Combine>
  double combined(double mine, Combine combine) {
    if (size_ == 1) return mine;
    Cell* cells = cells_ + (sums_++ % 2 == 0 ? 0 : max_threads);
    cells[self_].value = mine;
    barrier();
    double all = cells[0].value;
    for (int k = 1; k < size_; ++k) all = combine(all, cells[k].value);
    return all;
  }

  [[nodiscard]] Count cut(int part, Count lo, Count hi, Count step) const {
    return part == size_ ? hi : lo + (hi - lo) / step * part / size_ * step;
  }

  int self_;
  int size_;
  Cell* cells_;
  int sums_ = 0;
};

/// The sum of `body(team)` over the threads.
template <class Body>
double region(bool threaded, Body body) {
  if (!threaded) {
    Team alone(0, 1, nullptr);
    return body(alone);
  }
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): no shared templates; see CMakeLists.txt
  static Team::Cell cells[2 * Team::max_threads];
  double sum = 0;
#pragma omp parallel reduction(+ : sum) firstprivate(body)
  {
    Team team(omp_get_thread_num(), omp_get_num_threads(), cells);
    sum += body(team);
  }
  return sum;
}

/// The sum of the squares, or products, that `add(i, sum)` adds for each pack of [lo, hi), whose
/// length is a multiple of four packs: four sums hide the latency of each.
template <class Add>
double sum_packs(Count lo, Count hi, Add add) {
  Pack s0{};
  Pack s1{};
  Pack s2{};
  Pack s3{};
  for (Count i = lo; i < hi; i += 4 * width) {
    add(i, s0);
    add(i + width, s1);
    add(i + 2 * width, s2);
    add(i + 3 * width, s3);
  }
  return total((s0 + s1) + (s2 + s3));
}

}  // namespace sennit::bench
