// chain, maths, stream and triad, each as one kernel.

/// `keep(i, a, b, c, d)` is shown the values in between.
template <class Keep>
__device__ __forceinline__ double share_of_chain(int pairs, const Pair* xs, const Pair* ys,
                                                 Keep keep) {
  double sum = 0;
  for_each_pair(
      pairs, [&](int i) { return Pairs<2>{xs[i], ys[i]}; },
      [&](int i, Pairs<2> in) {
        const Pair a = in.at[0] + in.at[1];
        const Pair b = a * in.at[0];
        const Pair c = b - 0.5 * in.at[1];
        const Pair d = c * a;
        keep(i, a, b, c, d);
        sum += dot(d, d);
      });
  return sum;
}

extern "C" __global__ void chain_by_hand(int pairs, const Pair* __restrict__ x,
                                         const Pair* __restrict__ y, SumScratch scratch,
                                         double* result) {
  const double share = share_of_chain(pairs, x, y, [](int, Pair, Pair, Pair, Pair) {});
  grid_sum(share, scratch, [&](double sum) { *result = sum; });
}

extern "C" __global__ void chain_kept_by_hand(int pairs, const Pair* __restrict__ x,
                                              const Pair* __restrict__ y, Pair* __restrict__ as,
                                              Pair* __restrict__ bs, Pair* __restrict__ cs,
                                              Pair* __restrict__ ds, SumScratch scratch,
                                              double* result) {
  const double share = share_of_chain(pairs, x, y, [&](int i, Pair a, Pair b, Pair c, Pair d) {
    as[i] = a;
    bs[i] = b;
    cs[i] = c;
    ds[i] = d;
  });
  grid_sum(share, scratch, [&](double sum) { *result = sum; });
}

extern "C" __global__ void maths_by_hand(int pairs, const Pair* __restrict__ x,
                                         Pair* __restrict__ y) {
  for_each_pair(
      pairs, [&](int i) { return x[i]; },
      [&](int i, Pair in) { y[i] = {maths_of(in.x), maths_of(in.y)}; });
}

extern "C" __global__ void stream_by_hand(int pairs, double scalar, Pair* __restrict__ a,
                                          Pair* __restrict__ b, Pair* __restrict__ c,
                                          SumScratch scratch, double* result) {
  double share = 0;
  for_each_pair(
      pairs, [&](int i) { return a[i]; },
      [&](int i, Pair old) {
        const Pair scaled = scalar * old;
        const Pair added = old + scaled;
        const Pair triad = scaled + scalar * added;
        a[i] = triad;
        b[i] = scaled;
        c[i] = added;
        share += dot(triad, scaled);
      });
  grid_sum(share, scratch, [&](double sum) { *result = sum; });
}

extern "C" __global__ void triad_by_hand(int pairs, double scalar, Pair* __restrict__ a,
                                         const Pair* __restrict__ b, const Pair* __restrict__ c) {
  for_each_pair(
      pairs, [&](int i) { return Pairs<2>{b[i], c[i]}; },
      [&](int i, Pairs<2> in) { a[i] = in.at[0] + scalar * in.at[1]; });
}
