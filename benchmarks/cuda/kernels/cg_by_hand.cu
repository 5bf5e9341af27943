// Three passes: the product with its dot; r with its dot; then x and p together. A pass leaves a
// part of its sum for each block, and every block of the next adds them, so none waits on an
// atomic.

struct Cg {
  int pairs;
  Pair* x;
  Pair* r;
  Pair* p;
  Pair* q;
  double* rr;
  double* old_rr;
  double* alpha;
  double* pq_parts;
  double* rr_parts;
};

/// A thread takes a pair in each of four rows, which share their loads. The border holds zeros.
__device__ __forceinline__ double multiply(const Cg& cg, int side) {
  constexpr int rows = 4;
  const int width = side / 2;
  const int items = (side - 2 + rows - 1) / rows * width;
  double pq = 0;
  for (int item = thread_in_grid(); item < items; item += threads_in_grid()) {
    const int top = 1 + item / width * rows;
    const int j = item % width;
    const Pair* at = cg.p + top * width + j;
    Pair p[rows + 2];
    Pair beside[rows];
#pragma unroll
    for (int k = -1; k <= rows; ++k) p[k + 1] = top + k < side ? at[k * width] : Pair{};
#pragma unroll
    for (int k = 0; k < rows; ++k)
      beside[k] = top + k < side - 1 ? Pair{at[k * width - 1].y, at[k * width + 1].x} : Pair{};
#pragma unroll
    for (int k = 0; k < rows; ++k) {
      if (top + k >= side - 1) continue;
      const Pair here = p[k + 1];
      Pair q = 4 * here - p[k] - p[k + 2] - beside[k] - Pair{here.y, here.x};
      if (j == 0) q.x = 0;
      if (j == width - 1) q.y = 0;
      cg.q[(top + k) * width + j] = q;
      pq += dot(here, q);
    }
  }
  return block_sum(pq);
}

__device__ __forceinline__ double multiply(const Cg& cg, const Csr& matrix) {
  const double* p = reinterpret_cast<const double*>(cg.p);
  const int lane = threadIdx.x % 32;
  double pq = 0;
  // Whole warps go round together, for the shuffles.
  for (int first = (thread_in_grid() - lane) / lanes_for_a_row; first < matrix.rows;
       first += threads_in_grid() / lanes_for_a_row) {
    const int row = first + lane / lanes_for_a_row;
    const double q = row_product(matrix, row, p);
    if (row >= matrix.rows || lane % lanes_for_a_row != 0) continue;
    pq += p[row] * q;
    reinterpret_cast<double*>(cg.q)[row] = q;
  }
  return block_sum(pq);
}

__device__ __forceinline__ double update_residual(const Cg& cg, double alpha) {
  double rr = 0;
  for_each_pair(
      cg.pairs, [&](int i) { return Pairs<2>{cg.r[i], cg.q[i]}; },
      [&](int i, Pairs<2> in) {
        const Pair r = in.at[0] - alpha * in.at[1];
        cg.r[i] = r;
        rr += dot(r, r);
      });
  return block_sum(rr);
}

__device__ __forceinline__ void update_x_and_p(const Cg& cg, double alpha, double beta) {
  for_each_pair(
      cg.pairs, [&](int i) { return Pairs<3>{cg.x[i], cg.r[i], cg.p[i]}; },
      [&](int i, Pairs<3> in) {
        cg.x[i] = in.at[0] + alpha * in.at[2];
        cg.p[i] = in.at[1] + beta * in.at[2];
      });
}

template <class Matrix>
__device__ __forceinline__ void product_pass(const Cg& cg, const Matrix& matrix) {
  follow_previous_kernel();
  const double pq = multiply(cg, matrix);
  if (threadIdx.x == 0) cg.pq_parts[blockIdx.x] = pq;
}

extern "C" __global__ void __launch_bounds__(256, 4) cg_stencil_product(Cg cg, int side) {
  product_pass(cg, side);
}

extern "C" __global__ void __launch_bounds__(256, 4) cg_sparse_product(Cg cg, Csr matrix) {
  product_pass(cg, matrix);
}

extern "C" __global__ void __launch_bounds__(256, 4) cg_residual(Cg cg, int product_blocks) {
  follow_previous_kernel();
  const double old_rr = *cg.rr;
  const double alpha = old_rr / sum_of_parts(cg.pq_parts, product_blocks);
  const double rr = update_residual(cg, alpha);
  if (threadIdx.x == 0) cg.rr_parts[blockIdx.x] = rr;
  if (thread_in_grid() != 0) return;
  *cg.old_rr = old_rr;
  *cg.alpha = alpha;
}

/// On the same grid as cg_residual.
extern "C" __global__ void __launch_bounds__(256, 4) cg_direction(Cg cg) {
  follow_previous_kernel();
  const double alpha = *cg.alpha;
  const double old_rr = *cg.old_rr;
  const double rr = sum_of_parts(cg.rr_parts, gridDim.x);
  update_x_and_p(cg, alpha, rr / old_rr);
  if (thread_in_grid() == 0) *cg.rr = rr;
}

/// For small problems, where a barrier costs less than a launch.
template <class Matrix>
__device__ __forceinline__ void iterate_in_one_block(const Cg& cg, const Matrix& matrix) {
  const double old_rr = *cg.rr;
  const double alpha = old_rr / multiply(cg, matrix);
  const double rr = update_residual(cg, alpha);
  update_x_and_p(cg, alpha, rr / old_rr);
  if (threadIdx.x == 0) *cg.rr = rr;
}

extern "C" __global__ void __launch_bounds__(1024) cg_stencil_in_one_block(Cg cg, int side) {
  iterate_in_one_block(cg, side);
}

extern "C" __global__ void __launch_bounds__(1024) cg_sparse_in_one_block(Cg cg, Csr matrix) {
  iterate_in_one_block(cg, matrix);
}
