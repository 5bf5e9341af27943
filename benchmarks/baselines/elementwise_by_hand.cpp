// Sizes here are multiples of four packs, and arrays start on a cache line.
#include <sleef.h>

#include "benchmarks/baselines/simd.hpp"

#if defined(__AVX512F__)
#define SENNIT_SLEEF(function) Sleef_##function##d8_u10avx512f
#elif defined(__AVX2__)
#define SENNIT_SLEEF(function) Sleef_##function##d4_u10avx2
#elif defined(__AVX__)
#define SENNIT_SLEEF(function) Sleef_##function##d4_u10
#else
#define SENNIT_SLEEF(function) Sleef_##function##d2_u10
#endif

namespace sennit::bench {
namespace {

template <class Add>
double over_packs(Count n, bool threaded, Add add) {
  return region(threaded, [=](Team& team) {
    return sum_packs(team.begin(0, n, 4 * width), team.end(0, n, 4 * width), add);
  });
}

template <bool Kept>
double chain(const ChainArrays& arrays, bool threaded) {
  return over_packs(arrays.n, threaded, [arrays](Count i, Pack& sum) {
    const Pack x = load(arrays.x + i);
    const Pack y = load(arrays.y + i);
    const Pack a = x + y;
    const Pack b = a * x;
    const Pack c = b - y / 2;
    const Pack d = c * a;
    if constexpr (Kept) {
      stream(arrays.a + i, a);
      stream(arrays.b + i, b);
      stream(arrays.c + i, c);
      stream(arrays.d + i, d);
    }
    sum += d * d;
  });
}

}  // namespace

double chain_by_hand(const ChainArrays& arrays, bool threaded) {
  return chain<false>(arrays, threaded);
}

double chain_kept_by_hand(const ChainArrays& arrays, bool threaded) {
  return chain<true>(arrays, threaded);
}

void maths_by_hand(Count n, const double* x, double* y, bool threaded) {
  over_packs(n, threaded, [=](Count i, Pack& /*sum*/) {
    const Pack v = load(x + i);
    store(y + i, SENNIT_SLEEF(exp)(-v) * SENNIT_SLEEF(sin)(v) + SENNIT_SLEEF(log)(v));
  });
}

double stream_by_hand(Count n, double* a, double* b, double* c, bool threaded) {
  return over_packs(n, threaded, [=](Count i, Pack& sum) {
    const Pack old = load(a + i);
    const Pack scaled = stream_scalar * old;
    const Pack added = old + scaled;
    const Pack triad = scaled + stream_scalar * added;
    stream(b + i, scaled);
    stream(c + i, added);
    store(a + i, triad);
    sum += triad * scaled;
  });
}

void triad_by_hand(Count n, double* a, const double* b, const double* c, bool threaded) {
  over_packs(n, threaded, [=](Count i, Pack& /*sum*/) {
    stream(a + i, load(b + i) + stream_scalar * load(c + i));
  });
}

}  // namespace sennit::bench
