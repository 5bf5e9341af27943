// The kernels of self_test.cpp, right and wrong. All take the same two arrays.
#include "sennit_ptx.cuh"

#define KERNEL(name) extern "C" __global__ void name(int* a, int* b)
#define ME (blockIdx.x * blockDim.x + threadIdx.x)
using namespace sennit;

KERNEL(sennit_fill) {
  wait_for_dependencies();
  launch_dependents();
  a[ME] = ME;
}

KERNEL(sennit_add_one) {
  wait_for_dependencies();
  launch_dependents();
  b[ME] = a[ME] + 1;
}

KERNEL(load_before_wait) {
  const int early = a[ME];
  wait_for_dependencies();
  b[ME] = early;
}

KERNEL(only_wait) { wait_for_dependencies(); }
KERNEL(never_wait) {}
KERNEL(trap) { __trap(); }
KERNEL(same_value) { a[0] = 7; }
KERNEL(different_values) { a[0] = ME; }

struct alignas(16) Wide {
  int lanes[4];
};
KERNEL(wide_copy) { reinterpret_cast<Wide*>(b)[ME] = reinterpret_cast<Wide*>(a)[ME]; }

struct Pair {
  double first, second;
};
KERNEL(store_pair) {
  const Pair pair{1, 2};
  if (ME < 8) reinterpret_cast<Pair*>(b)[ME] = pair;
}

KERNEL(divergent_barrier) {
  if (threadIdx.x % 2) {
    __syncthreads();
    a[ME] = 1;
  } else {
    b[ME] = 1;
    __syncthreads();
  }
}

KERNEL(mask_without_caller) { __syncwarp(1); }

KERNEL(spin) {
  launch_dependents();
  while (atomicAdd(a, 0) == 0) __nanosleep(100);
}
KERNEL(raise_flag) { atomicExch(a, 1); }
KERNEL(spin_on_lock) {
  launch_dependents();
  while (atomicOr(a, 1) < 2) continue;
}
KERNEL(unlock) {
  while (atomicAdd(a, 0) == 0) __nanosleep(100);
  atomicOr(a, 2);
}

template <bool synchronises>
__device__ void rotate_in_teams(int* a) {
  int* shared = reinterpret_cast<int*>(shared_memory());
  const unsigned first = threadIdx.x / 8 * 8;
  const unsigned mask = 0xffU << first % 32;
  shared[threadIdx.x] = ME;
  for (unsigned pass = 0; synchronises && pass <= first % 3; ++pass) __syncwarp(mask);
  a[ME] = __shfl_xor_sync(mask, shared[first + (threadIdx.x + 1) % 8], 2, 8);
}
KERNEL(teams) { rotate_in_teams<true>(a); }
KERNEL(teams_without_sync) { rotate_in_teams<false>(a); }

/// b holds the ticket, the total, then each block's partial sum.
template <bool fences>
__device__ void reduce(int* a, int* b) {
  int* shared = reinterpret_cast<int*>(shared_memory());
  int sum = a[ME];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) shared[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  b[2 + blockIdx.x] = shared[0] + shared[1];
  if (fences) __threadfence();
  if (atomicAdd(b, 1) != gridDim.x - 1) return;
  for (unsigned k = 0; k < gridDim.x; ++k) b[1] += b[2 + k];
}
KERNEL(sum) { reduce<true>(a, b); }
KERNEL(sum_without_fence) { reduce<false>(a, b); }

/// b holds the ticket, then a flag for each block.
KERNEL(chain) {
  if (threadIdx.x != 0) return;
  volatile int* flags = b + 1;
  const int ticket = atomicAdd(b, 1);
  while (ticket > 0 && flags[ticket - 1] == 0) __nanosleep(100);
  a[ticket] = ticket > 0 ? a[ticket - 1] + 10 : 0;
  __threadfence();
  flags[ticket] = 1;
}

/// Adds to byte 0 through its word, of which byte 1 is in plain use and the others are unset.
KERNEL(narrow_atomic) {
  if (ME == 5) reinterpret_cast<char*>(a)[1] = 9;
  for (int old = *static_cast<volatile int*>(a), seen;; old = seen) {
    seen = atomicCAS(a, old, (old & ~0xff) | ((old + 1) & 0xff));
    if (seen == old) return;
  }
}

KERNEL(maths) {
  a[0] = __float_as_uint(sinf(1.0F));
  a[1] = static_cast<int>(fma(sqrt(16.0), pow(2.0, 3.0), ldexp(1.0, 2)));
}

KERNEL(broadcast) {
#if __CUDA_ARCH__ >= 900
  multimem_store(reinterpret_cast<unsigned*>(a) + ME, ME);
  b[ME] = multimem_sum(reinterpret_cast<unsigned*>(a) + ME);
#endif
}

extern "C" __global__ void count_to(int* counter, int limit, unsigned long long condition) {
  cudaGraphSetConditional(condition, ++*counter < limit);
}
