// Loops whose iterations might collide, in OpenMP: with atomics where they do, and plain elsewhere.
#pragma once

#include "benchmarks/baselines/baselines.hpp"

namespace sennit::bench::collisions {

/// `x` has `n` elements. So has `at`, unless it holds the starts of `n / row_length` rows.
struct Arrays {
  Count n;
  const std::int32_t* at;
  const double* x;
  double* y;
};

inline constexpr Count row_length = 8;
inline constexpr Count columns = 64;

void update_rows(const Arrays& a);
void pack(const Arrays& a);
void permute(const Arrays& a);
void permute_add(const Arrays& a);
void deposit(const Arrays& a);
void deposit_heavy(const Arrays& a);
void maximum(const Arrays& a);
void total(const Arrays& a);
void add_rows(const Arrays& a);

}  // namespace sennit::bench::collisions
