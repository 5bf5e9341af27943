// All that needs PTX, or a declaration that NVRTC lacks. Nothing else that Sennit emits does, so a
// CPU can run the rest as it stands.
#pragma once

extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

namespace sennit {

/// Holds this thread until the kernels before this one have ended, and their writes are visible.
__device__ __forceinline__ void wait_for_dependencies() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Programmatic dependents may start once every block has said so, or ended. It publishes no data.
__device__ __forceinline__ void launch_dependents() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// The same value, hidden from the optimiser, which rounds a maths function of a constant
/// differently from the code that it would run.
__device__ __forceinline__ float opaque(float value) {
  asm("" : "+f"(value));
  return value;
}
__device__ __forceinline__ double opaque(double value) {
  asm("" : "+d"(value));
  return value;
}

// A 16-bit float is held as its bits.
__device__ __forceinline__ float from_f16(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
__device__ __forceinline__ unsigned short to_f16(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
__device__ __forceinline__ unsigned short to_bf16(float value) {
#if __CUDA_ARCH__ >= 800
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

/// The block's dynamic shared memory.
__device__ __forceinline__ unsigned char* shared_memory() {
  extern __shared__ __align__(16) unsigned char dynamic_shared_memory[];
  return dynamic_shared_memory;
}

/// Nanoseconds.
__device__ __forceinline__ unsigned long long global_time() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

#if __CUDA_ARCH__ >= 900
// Only these may touch a multicast address. The first is the sum over all its members.
#define SENNIT_MULTIMEM(Type, suffix, constraint)                                      \
  __device__ __forceinline__ Type multimem_sum(const Type* address) {                  \
    Type sum;                                                                          \
    asm volatile("multimem.ld_reduce.relaxed.sys.global.add." suffix " %0, [%1];"      \
                 : "=" constraint(sum)                                                 \
                 : "l"(address)                                                        \
                 : "memory");                                                          \
    return sum;                                                                        \
  }                                                                                    \
  __device__ __forceinline__ void multimem_store(Type* address, Type value) {          \
    asm volatile("multimem.st.relaxed.sys.global." suffix " [%0], %1;" ::"l"(address), \
                 constraint(value)                                                     \
                 : "memory");                                                          \
  }
SENNIT_MULTIMEM(float, "f32", "f")
SENNIT_MULTIMEM(double, "f64", "d")
SENNIT_MULTIMEM(unsigned, "u32", "r")
SENNIT_MULTIMEM(unsigned long long, "u64", "l")
#undef SENNIT_MULTIMEM

// The same for 128 bits.
__device__ __forceinline__ void multimem_sum(const float* address, float (&sums)[4]) {
  asm volatile("multimem.ld_reduce.relaxed.sys.global.add.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(sums[0]), "=f"(sums[1]), "=f"(sums[2]), "=f"(sums[3])
               : "l"(address)
               : "memory");
}
__device__ __forceinline__ void multimem_store(unsigned* address, const unsigned (&words)[4]) {
  asm volatile("multimem.st.relaxed.sys.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

/// Orders accesses through a multicast address with those through an ordinary one.
__device__ __forceinline__ void fence_aliases() { asm volatile("fence.proxy.alias;" ::: "memory"); }
#endif

}  // namespace sennit
