// What users have today: one kernel for each source loop. Scalars stay on the GPU, and take no
// launch of their own.

extern "C" __global__ void copy_loop(int pairs, Pair* __restrict__ out,
                                     const Pair* __restrict__ a) {
  const int i = thread_in_grid();
  if (i < pairs) out[i] = a[i];
}

extern "C" __global__ void scale_loop(int pairs, Pair* __restrict__ out, double factor,
                                      const Pair* __restrict__ a) {
  const int i = thread_in_grid();
  if (i < pairs) out[i] = factor * a[i];
}

extern "C" __global__ void multiply_loop(int pairs, Pair* __restrict__ out,
                                         const Pair* __restrict__ a, const Pair* __restrict__ b) {
  const int i = thread_in_grid();
  if (i < pairs) out[i] = a[i] * b[i];
}

extern "C" __global__ void add_scaled_loop(int pairs, Pair* __restrict__ out,
                                           const Pair* __restrict__ a, double factor,
                                           const Pair* __restrict__ b) {
  const int i = thread_in_grid();
  if (i < pairs) out[i] = a[i] + factor * b[i];
}

extern "C" __global__ void maths_loop(int n, const double* __restrict__ x, double* __restrict__ y) {
  const int i = thread_in_grid();
  if (i < n) y[i] = maths_of(x[i]);
}

__device__ __forceinline__ double share_of_dot(int pairs, const Pair* a, const Pair* b) {
  double sum = 0;
  for_each_pair(
      pairs, [&](int i) { return Pairs<2>{a[i], b[i]}; },
      [&](int, Pairs<2> in) { sum += dot(in.at[0], in.at[1]); });
  return sum;
}

extern "C" __global__ void dot_loop(int pairs, const Pair* __restrict__ a,
                                    const Pair* __restrict__ b, SumScratch scratch,
                                    double* result) {
  grid_sum(share_of_dot(pairs, a, b), scratch, [&](double sum) { *result = sum; });
}

extern "C" __global__ void square_loop(int pairs, const Pair* __restrict__ a, SumScratch scratch,
                                       double* result) {
  grid_sum(share_of_dot(pairs, a, a), scratch, [&](double sum) { *result = sum; });
}

extern "C" __global__ void mean_loop(int n, const double* __restrict__ p, double* __restrict__ q) {
  const int i = thread_in_grid();
  if (i >= 1 && i < n - 1) q[i] = (p[i - 1] + p[i + 1]) / 2;
}

/// Calls `body` with the place of this thread's point, if that is off the border.
template <class Body>
__device__ __forceinline__ void at_interior_point(int side, Body body) {
  const int i = blockIdx.y * blockDim.y + threadIdx.y;
  const int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= 1 && i < side - 1 && j >= 1 && j < side - 1) body(i * side + j);
}

extern "C" __global__ void jacobi_loop(int side, const double* __restrict__ u,
                                       double* __restrict__ v) {
  at_interior_point(
      side, [&](int k) { v[k] = 0.2 * (u[k] + u[k - side] + u[k + side] + u[k - 1] + u[k + 1]); });
}

extern "C" __global__ void stencil_product_loop(int side, const double* __restrict__ p,
                                                double* __restrict__ q) {
  at_interior_point(
      side, [&](int k) { q[k] = 4 * p[k] - p[k - side] - p[k + side] - p[k - 1] - p[k + 1]; });
}

extern "C" __global__ void sparse_product_loop(Csr matrix, const double* __restrict__ p,
                                               double* __restrict__ q) {
  const int row = thread_in_grid() / lanes_for_a_row;
  const double product = row_product(matrix, row, p);
  if (row < matrix.rows && threadIdx.x % lanes_for_a_row == 0) q[row] = product;
}

// The rest of conjugate gradients. A grid's border holds zeros, so these sweep it all.

extern "C" __global__ void alpha_loop(int pairs, const Pair* __restrict__ p,
                                      const Pair* __restrict__ q, SumScratch scratch,
                                      const double* rr, double* alpha) {
  grid_sum(share_of_dot(pairs, p, q), scratch, [&](double pq) { *alpha = *rr / pq; });
}

extern "C" __global__ void step_loop(int pairs, Pair* __restrict__ out, double sign,
                                     const double* __restrict__ alpha,
                                     const Pair* __restrict__ direction) {
  const int i = thread_in_grid();
  if (i < pairs) out[i] = out[i] + sign * *alpha * direction[i];
}

extern "C" __global__ void beta_loop(int pairs, const Pair* __restrict__ r, SumScratch scratch,
                                     double* rr, double* beta) {
  grid_sum(share_of_dot(pairs, r, r), scratch, [&](double sum) {
    *beta = sum / *rr;
    *rr = sum;
  });
}

extern "C" __global__ void direction_loop(int pairs, Pair* __restrict__ p,
                                          const Pair* __restrict__ r,
                                          const double* __restrict__ beta) {
  const int i = thread_in_grid();
  if (i < pairs) p[i] = r[i] + *beta * p[i];
}
