// As many of Sennit's names as the simulations use, as plain arrays and OpenMP loops.
#pragma once

#include <array>
#include <limits>
#include <ranges>
#include <type_traits>

#include "benchmarks/simulations/simulation.hpp"

#if defined(__x86_64__) && !defined(__clang__)
// glibc has these in vector form, but declares so only under -ffast-math.
extern "C" {
[[gnu::simd("notinbranch")]] double pow(double, double) noexcept;
[[gnu::simd("notinbranch")]] double exp(double) noexcept;
[[gnu::simd("notinbranch")]] double log(double) noexcept;
}
#endif

namespace sennit::bench::simulations {
namespace {

using Index = Count;
template <class T>
using Val = T;

using std::abs, std::cos, std::pow, std::sin, std::sqrt;
template <class T>
T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}
inline double select(bool condition, double a, double b) { return condition ? a : b; }
template <class T>
T cast(auto value) {
  return static_cast<T>(value);
}
void if_(bool condition, const auto& then) {
  if (condition) then();
}
inline auto serial(Index lo, Index hi) { return std::views::iota(lo, hi); }

template <class T, int Rank = 1>
class View {
 public:
  View(const char* label, auto... extents)
      : extents_{extents...},
        data_(static_cast<T*>(memory_for(label, (Count{sizeof(T)} * ... * extents)))) {}

  [[nodiscard]] Count extent(int d) const { return extents_[d]; }
  T& operator()(Index i) const { return data_[i]; }
  T& operator()(Index j, Index i) const { return data_[j * extents_[1] + i]; }
  T& operator()(Index k, Index j, Index i) const {
    return data_[(k * extents_[1] + j) * extents_[2] + i];
  }

 private:
  std::array<Count, Rank> extents_;
  T* data_;
};

template <class T>
struct Scalar {
  T operator()() const { return value; }
  [[nodiscard]] T get() const { return value; }
  T value;
};

template <class T>
struct Sum {};
template <class T>
struct Min {};

struct Range {
  Range(Count from, Count to) : lo(from), hi(to) {}
  Count lo, hi;
};

template <int Rank>
struct MDRange {
  MDRange(const std::array<Count, Rank>& from, const std::array<Count, Rank>& to)
      : lo(from), hi(to) {}
  [[nodiscard]] Count size() const {
    Count product = 1;
    for (int d = 0; d < Rank; ++d) product *= hi[d] - lo[d];
    return product;
  }
  std::array<Count, Rank> lo, hi;
};

/// `body(i)` as vector code. The copy shows the compiler that no store changes what it captured.
template <class Body>
[[gnu::flatten]] void along(Count lo, Count hi, const Body body) {
#pragma omp simd
  for (Index i = lo; i < hi; ++i) body(i);
}

/// Calls `share()` on each thread, or on this one alone if a team would cost more than it saves.
void in_team(Count iterations, const auto& share) {
  constexpr Count least_iterations = 1500;
  if (iterations < least_iterations) return share();
#pragma omp parallel
  share();
}

template <class Body>
void parallel_for(const char* /*label*/, const Range& range, const Body& body) {
  constexpr Count block = 64;
  in_team(range.hi - range.lo, [&] {
#pragma omp for schedule(static) nowait
    for (Index lo = range.lo; lo < range.hi; lo += block)
      along(lo, min(lo + block, range.hi), body);
  });
}

template <class Body>
void parallel_for(const char* label, Count n, const Body& body) {
  parallel_for(label, Range(0, n), body);
}

/// Threads share out j at every rank, so each keeps the same rows from loop to loop.
template <class Body>
void parallel_for(const char* /*label*/, const MDRange<3>& range, const Body& body) {
  in_team(range.size(), [&] {
    for (Index k = range.lo[0]; k < range.hi[0]; ++k) {
#pragma omp for schedule(static) nowait
      for (Index j = range.lo[1]; j < range.hi[1]; ++j)
        along(range.lo[2], range.hi[2], [=](Index i) { body(k, j, i); });
    }
  });
}

template <class Body>
void parallel_for(const char* /*label*/, const MDRange<2>& range, const Body& body) {
  in_team(range.size(), [&] {
#pragma omp for schedule(static) nowait
    for (Index j = range.lo[0]; j < range.hi[0]; ++j)
      along(range.lo[1], range.hi[1], [=](Index i) { body(j, i); });
  });
}

/// The least of `value(i)`, as vector code.
template <class Value>
[[gnu::flatten]] double least_along(Count lo, Count hi, const Value value) {
  double least = std::numeric_limits<double>::infinity();
  // In one loop with the reduction, g++ would gather each element that `value` reads.
  constexpr Count block = 256;
  std::array<double, block> values;
  for (; lo < hi; lo += block) {
    const Count count = min(block, hi - lo);
    along(0, count, [=, to = values.data()](Index k) { to[k] = value(lo + k); });
#pragma omp simd reduction(min : least)
    for (Index k = 0; k < count; ++k) least = values[k] < least ? values[k] : least;
  }
  return least;
}

template <class Body>
Scalar<double> parallel_reduce(const char* /*label*/, const MDRange<2>& range,
                               Min<double> /*reducer*/, const Body& body) {
  double least = std::numeric_limits<double>::infinity();
#pragma omp parallel for reduction(min : least)
  for (Index j = range.lo[0]; j < range.hi[0]; ++j) {
    least = min(least, least_along(range.lo[1], range.hi[1], [=](Index i) {
                  double own = std::numeric_limits<double>::infinity();
                  body(j, i, own);
                  return own;
                }));
  }
  return {least};
}

/// Only the checks use it, and they are not timed.
template <class Body>
Scalar<double> parallel_reduce(const char* /*label*/, const MDRange<2>& range,
                               Sum<double> /*reducer*/, const Body& body) {
  double sum = 0;
  for (Index j = range.lo[0]; j < range.hi[0]; ++j) {
    for (Index i = range.lo[1]; i < range.hi[1]; ++i) body(j, i, sum);
  }
  return {sum};
}

}  // namespace
}  // namespace sennit::bench::simulations
