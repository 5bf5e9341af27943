// Kokkos programs that must print the same under sennit-c++ as under Clang. They know nothing of
// Sennit. Their numbers are exact in floating point, so no order of summing shows.
#pragma once

#include <Kokkos_Core.hpp>
#include <cstdio>

bool add_case(const char* name, void (*run)()) noexcept;

#define CASE(name)                                     \
  void name();                                         \
  const bool name##_is_listed = add_case(#name, name); \
  void name()

constexpr int n = 1003;
using Doubles = Kokkos::View<double*>;
using Ints = Kokkos::View<int*>;
using Matrix = Kokkos::View<double**>;

/// Sensitive to each element's place.
template <class T>
void show(const T* data, std::size_t count) {
  double sum = 0;
  for (std::size_t k = 0; k < count; ++k)
    sum += static_cast<double>(data[k]) * static_cast<double>(k % 97 + 1);
  std::printf("%.17g\n", sum);
}

template <class View>
void show(const View& view) {
  show(view.data(), view.span());
}

inline Doubles uneven(int count = n) {
  Doubles x("uneven", count);
  Kokkos::parallel_for(count, KOKKOS_LAMBDA(int i) { x(i) = i * 37 % 101 - 50; });
  return x;
}

inline bool has_one_thread() { return Kokkos::DefaultExecutionSpace().concurrency() == 1; }

// In a library that g++ has built.
double sum_elsewhere(const double* data, int count);
double call_back(void (*fill)(double*, int), int count);
