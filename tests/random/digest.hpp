#pragma once

#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <sennit/sennit.hpp>
#include <string>
#include <type_traits>

/// Of the k-th element, row by row.
template <class T, int Rank>
std::int64_t offset_of(const sennit::View<T, Rank>& view, std::int64_t k) {
  std::int64_t offset = 0;
  for (int d = Rank - 1; d >= 0; k /= view.extent(d--))
    offset += k % view.extent(d) * view.stride(d);
  return offset;
}

/// A hash of exact bits, except that every NaN counts as the same.
class Digest {
 public:
  template <class T>
  void add(T value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    if constexpr (std::is_floating_point_v<T>) bits = std::isnan(value) ? 1 : bits;
    hash_ = (hash_ ^ bits) * 0x9e3779b97f4a7c15;
    hash_ ^= hash_ >> 31;
  }

  template <class T>
  void add(std::complex<T> value) {
    add(value.real());
    add(value.imag());
  }

  template <class T, int Rank>
  void add(const sennit::View<T, Rank>& view) {
    const T* data = view.host_read().data();
    for (std::int64_t k = 0; k < view.size(); ++k) add(data[offset_of(view, k)]);
  }

  [[nodiscard]] std::uint64_t value() const { return hash_; }

 private:
  std::uint64_t hash_ = 1;
};

struct Outcome {
  std::uint64_t digest = 0;
  sennit::GraphStats stats;
  std::string explained;
};

Outcome run_random_program(unsigned seed);
Outcome run_random_stencils(unsigned seed);
Outcome run_random_collisions(unsigned seed);
Outcome run_random_simulation(unsigned seed);

/// Prints a digest for each operation, on each type's awkward values.
void print_operation_digests();
