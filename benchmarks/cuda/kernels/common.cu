// What the other files here share; they are compiled as one, after this. Sizes are even, so that
// arrays can be taken 128 bits at a time, and blocks are whole warps.
#include "sennit_ptx.cuh"

constexpr unsigned all_lanes = 0xffffffff;

struct alignas(16) Pair {
  double x;
  double y;
};

__device__ inline Pair operator+(Pair a, Pair b) { return {a.x + b.x, a.y + b.y}; }
__device__ inline Pair operator-(Pair a, Pair b) { return {a.x - b.x, a.y - b.y}; }
__device__ inline Pair operator*(Pair a, Pair b) { return {a.x * b.x, a.y * b.y}; }
__device__ inline Pair operator*(double a, Pair b) { return {a * b.x, a * b.y}; }
__device__ inline double dot(Pair a, Pair b) { return a.x * b.x + a.y * b.y; }

template <int Count>
struct Pairs {
  Pair at[Count];
};

__device__ inline int thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int threads_in_grid() { return gridDim.x * blockDim.x; }

/// A grid-stride loop that has two items' loads in flight before it stores anything.
template <class Load, class Use>
__device__ __forceinline__ void for_each_pair(int pairs, Load load, Use use) {
  const int stride = threads_in_grid();
  int i = thread_in_grid();
  for (; i + stride < pairs; i += 2 * stride) {
    const auto first = load(i);
    const auto second = load(i + stride);
    use(i, first);
    use(i + stride, second);
  }
  if (i < pairs) use(i, load(i));
}

/// Over each run of `Lanes` lanes, and all of them get it.
template <int Lanes = 32>
__device__ __forceinline__ double lane_sum(double value) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

/// Every thread gets it. It is a barrier too, and takes 32 doubles of shared memory.
__device__ __forceinline__ double block_sum(double value) {
  double* of_warp = reinterpret_cast<double*>(sennit::shared_memory());
  const unsigned lane = threadIdx.x % 32;
  value = lane_sum(value);
  if (lane == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = lane < blockDim.x / 32 ? of_warp[lane] : 0;
  __syncthreads();
  return lane_sum(value);
}

__device__ __forceinline__ double sum_of_parts(const volatile double* parts, int count) {
  double sum = 0;
#pragma unroll 4
  for (int k = threadIdx.x; k < count; k += blockDim.x) sum += parts[k];
  return block_sum(sum);
}

struct SumScratch {
  double* parts;      // one for each block
  unsigned* arrived;  // zero between launches
};

/// The last block to arrive adds the parts, so no second launch is needed. One thread gets the sum.
/// It takes one more byte of shared memory.
template <class Finish>
__device__ __forceinline__ void grid_sum(double value, SumScratch scratch, Finish finish) {
  value = block_sum(value);
  if (gridDim.x > 1) {
    bool& is_last = *reinterpret_cast<bool*>(sennit::shared_memory() + 32 * sizeof(double));
    if (threadIdx.x == 0) {
      scratch.parts[blockIdx.x] = value;
      __threadfence();
      is_last = atomicInc(scratch.arrived, gridDim.x - 1) == gridDim.x - 1;
      if (is_last) __threadfence();
    }
    __syncthreads();
    if (!is_last) return;
    value = sum_of_parts(scratch.parts, gridDim.x);
  }
  if (threadIdx.x == 0) finish(value);
}

/// For a kernel that may be launched as a programmatic dependent, which must have no __restrict__.
__device__ __forceinline__ void follow_previous_kernel() {
  sennit::wait_for_dependencies();
  sennit::launch_dependents();
}

__device__ inline double maths_of(double x) { return exp(-x) * sin(x) + log(x); }

struct Csr {
  int rows;
  const int* start;
  const int* column;
  const double* value;
};

constexpr int lanes_for_a_row = 8;

/// Neighbouring lanes share a row, so that the matrix is read in whole sectors. All get its product
/// with `p`, or zero for a row past the last.
__device__ __forceinline__ double row_product(const Csr& matrix, int row, const double* p) {
  constexpr int in_flight = 4;
  const int begin = row < matrix.rows ? matrix.start[row] : 0;
  const int end = row < matrix.rows ? matrix.start[row + 1] : 0;
  double sum = 0;
  for (int k = begin + threadIdx.x % lanes_for_a_row; k < end; k += in_flight * lanes_for_a_row) {
    int column[in_flight];
    double value[in_flight];
#pragma unroll
    for (int m = 0; m < in_flight; ++m) {
      const int entry = k + m * lanes_for_a_row;
      column[m] = entry < end ? matrix.column[entry] : row;
      value[m] = entry < end ? matrix.value[entry] : 0;
    }
#pragma unroll
    for (int m = 0; m < in_flight; ++m) sum += value[m] * p[column[m]];
  }
  return lane_sum<lanes_for_a_row>(sum);
}
