// CUDA's built-in names and those of sennit_ptx.cuh, for a host compiler. It is read for every
// module, so it includes nothing, and leaves the work to the driver (intrinsics.cpp).
#define __global__ __attribute__((flatten))  // -Og inlines no lambda by itself
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline __attribute__((always_inline))
#define __shared__ static_assert(false, "only sennit::shared_memory() is modelled");

using size_t = unsigned long;
struct uint3 {
  unsigned x, y, z;
};
constexpr int warpSize = 32;

namespace stand_in {
using Bits = unsigned long long;

__attribute__((const)) uint3 coordinates(int which) asm("stand_in_coordinates");
Bits shuffle(unsigned mask, Bits value, int mode, int lane, int width) asm("stand_in_shuffle");
Bits atomic(void* address, char operation, int type, Bits value,
            Bits expected) asm("stand_in_atomic");
Bits multimem(const void* address, bool is_store, int type, Bits value) asm("stand_in_multimem");
void* copy(void* to, const void* from, size_t bytes) asm("stand_in_copy");

template <class T>
struct Same {
  using Type = T;
};
/// The size, plus 1 if signed, or 2 if floating.
template <class T>
constexpr int type_code = sizeof(T) + (T(0.5) > 0 ? 2 : T(-1) < 0);

template <class T>
__forceinline__ Bits to_bits(T value) {
  if constexpr (sizeof(T) == 8) {
    return __builtin_bit_cast(Bits, value);
  } else {
    return __builtin_bit_cast(unsigned, +value);
  }
}
template <class T>
__forceinline__ T from_bits(Bits bits) {
  if constexpr (sizeof(T) == 8) {
    return __builtin_bit_cast(T, bits);
  } else {
    return __builtin_bit_cast(decltype(+T()), static_cast<unsigned>(bits));
  }
}

// The layout is that of `Entry` in work.hpp.
struct Entry {
  void (*run)(void* const* parameters);
  const unsigned* layout;  // each parameter's size and alignment, then 0
};
template <class Function>
struct Caller;
template <class... P>
struct Caller<void(P...)> {
  static constexpr unsigned layout[] = {(sizeof(P) << 8 | alignof(P))..., 0};
  template <auto kernel, int... k>
  __attribute__((no_sanitize_thread)) static void run(void* const* parameters) {
    kernel(*static_cast<P*>(parameters[k])...);
  }
  template <auto kernel>
  static constexpr Entry entry{run<kernel, __integer_pack(int(sizeof...(P)))...>, layout};
};
}  // namespace stand_in

#define STAND_IN_EXPORT extern "C" __attribute__((visibility("default")))
#define STAND_IN_KERNEL(name)                                   \
  STAND_IN_EXPORT const stand_in::Entry stand_in_entry_##name = \
      stand_in::Caller<decltype(name)>::entry<name>;

// A kernel may read its module's own constants.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];
STAND_IN_EXPORT const char* const stand_in_image[2] = {__ehdr_start, _end};

#define threadIdx (stand_in::coordinates(0))
#define blockIdx (stand_in::coordinates(1))
#define blockDim (stand_in::coordinates(2))
#define gridDim (stand_in::coordinates(3))

void __syncthreads() asm("stand_in_sync_threads");
void __syncwarp(unsigned mask = ~0U) asm("stand_in_sync_warp");
void __threadfence() asm("stand_in_fence");
void __threadfence_system() asm("stand_in_fence");
void __threadfence_block() asm("stand_in_fence_block");
void __nanosleep(unsigned) asm("stand_in_sleep");
[[noreturn]] void __trap() asm("stand_in_trap");
long long clock64() asm("stand_in_time");
extern "C" void cudaGraphSetConditional(unsigned long long, unsigned) asm("stand_in_set_condition");

namespace sennit {
void wait_for_dependencies() asm("stand_in_wait");
void launch_dependents() asm("stand_in_trigger");
__attribute__((const)) unsigned char* shared_memory() asm("stand_in_shared_memory");
unsigned long long global_time() asm("stand_in_time");
template <class T>
__forceinline__ T opaque(T value) {
  asm("" : "+x"(value));
  return value;
}
// A GPU gives one NaN for all.
inline float from_f16(unsigned short bits) {
  const float value = __builtin_bit_cast(_Float16, bits);
  return value != value ? __builtin_bit_cast(float, 0x7fffffff) : value;
}
inline unsigned short to_f16(float value) {
  return value != value ? 0x7fff : __builtin_bit_cast(unsigned short, _Float16(value));
}
inline unsigned short to_bf16(float value) {
  const auto bits = __builtin_bit_cast(unsigned, value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#if __CUDA_ARCH__ >= 900
template <class T>
T multimem_sum(const T* address) {
  return stand_in::from_bits<T>(stand_in::multimem(address, false, stand_in::type_code<T>, 0));
}
template <class T>
void multimem_store(T* address, typename stand_in::Same<T>::Type value) {
  stand_in::multimem(address, true, stand_in::type_code<T>, stand_in::to_bits(value));
}
inline void multimem_sum(const float* address, float (&sums)[4]) {
  for (int k = 0; k < 4; ++k) sums[k] = multimem_sum(address + k);
}
inline void multimem_store(unsigned* address, const unsigned (&words)[4]) {
  for (int k = 0; k < 4; ++k) multimem_store(address + k, words[k]);
}
inline void fence_aliases() {}
#endif
}  // namespace sennit

#define STAND_IN_SHUFFLE(name, mode)                                           \
  template <class T>                                                           \
  T name(unsigned mask, T value, int lane, int width = 32) {                   \
    return stand_in::from_bits<T>(                                             \
        stand_in::shuffle(mask, stand_in::to_bits(value), mode, lane, width)); \
  }
STAND_IN_SHUFFLE(__shfl_sync, '=')
STAND_IN_SHUFFLE(__shfl_up_sync, '-')
STAND_IN_SHUFFLE(__shfl_down_sync, '+')
STAND_IN_SHUFFLE(__shfl_xor_sync, '^')

inline unsigned __match_any_sync(unsigned mask, int value) {
  return stand_in::shuffle(mask, unsigned(value), 'm', 0, 32);
}

#define STAND_IN_ATOMIC(name, operation)                                                       \
  template <class T>                                                                           \
  T name(T* address, typename stand_in::Same<T>::Type value) {                                 \
    return stand_in::from_bits<T>(stand_in::atomic(address, operation, stand_in::type_code<T>, \
                                                   stand_in::to_bits(value), 0));              \
  }
#define STAND_IN_ATOMICS(scope)                                                             \
  STAND_IN_ATOMIC(atomicAdd##scope, '+')                                                    \
  STAND_IN_ATOMIC(atomicSub##scope, '-')                                                    \
  STAND_IN_ATOMIC(atomicMin##scope, '<')                                                    \
  STAND_IN_ATOMIC(atomicMax##scope, '>')                                                    \
  STAND_IN_ATOMIC(atomicAnd##scope, '&')                                                    \
  STAND_IN_ATOMIC(atomicOr##scope, '|')                                                     \
  STAND_IN_ATOMIC(atomicXor##scope, '^')                                                    \
  STAND_IN_ATOMIC(atomicExch##scope, '=')                                                   \
  STAND_IN_ATOMIC(atomicInc##scope, 'i')                                                    \
  template <class T>                                                                        \
  T atomicCAS##scope(T* address, typename stand_in::Same<T>::Type expected,                 \
                     typename stand_in::Same<T>::Type value) {                              \
    return stand_in::atomic(address, '?', stand_in::type_code<T>, stand_in::to_bits(value), \
                            stand_in::to_bits(expected));                                   \
  }
STAND_IN_ATOMICS()
STAND_IN_ATOMICS(_system)

#define __float_as_uint(x) __builtin_bit_cast(unsigned, static_cast<float>(x))
#define __float_as_int(x) __builtin_bit_cast(int, static_cast<float>(x))
#define __uint_as_float(x) __builtin_bit_cast(float, static_cast<unsigned>(x))
#define __int_as_float(x) __builtin_bit_cast(float, static_cast<int>(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, static_cast<double>(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, static_cast<long long>(x))
#define __umul64hi(a, b) \
  stand_in::Bits((unsigned __int128)stand_in::Bits(a) * stand_in::Bits(b) >> 64)
#define __umulhi(a, b) unsigned(stand_in::Bits(unsigned(a)) * unsigned(b) >> 32)
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
#define __ffsll __builtin_ffsll
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

// The compiler instruments only the copies that it turns into one move.
#define memcpy(to, from, bytes)                                                  \
  (__builtin_constant_p(bytes) && (bytes) <= 8 && ((bytes) & ((bytes) - 1)) == 0 \
       ? __builtin_memcpy(to, from, bytes)                                       \
       : stand_in::copy(to, from, bytes))

// With C++ linkage these are not the compiler's built-ins, so it cannot fold them to other bits.
#define STAND_IN_MATHS(prefix, name, ...)                                      \
  __attribute__((const)) double name(__VA_ARGS__(double)) asm(prefix #name);   \
  __attribute__((const)) float name(__VA_ARGS__(float)) asm(prefix #name "f"); \
  __attribute__((const)) float name##f(__VA_ARGS__(float)) asm(prefix #name "f");
#define STAND_IN_1(T) T
#define STAND_IN_2(T) T, T
#define STAND_IN_3(T) T, T, T
#define STAND_IN_SHIFT(T) T, int
#define EXACT(name, arity) STAND_IN_MATHS("", name, STAND_IN_##arity)
#define SLEEF(name, arity) STAND_IN_MATHS("stand_in_", name, STAND_IN_##arity)
// clang-format off
EXACT(sqrt, 1) EXACT(fabs, 1) EXACT(floor, 1) EXACT(ceil, 1) EXACT(trunc, 1) EXACT(round, 1)
EXACT(rint, 1) EXACT(nearbyint, 1) EXACT(logb, 1) EXACT(copysign, 2) EXACT(fmin, 2) EXACT(fmax, 2)
EXACT(fmod, 2) EXACT(remainder, 2) EXACT(nextafter, 2) EXACT(fma, 3) EXACT(ldexp, SHIFT)
SLEEF(exp, 1) SLEEF(exp2, 1) SLEEF(expm1, 1) SLEEF(log, 1) SLEEF(log2, 1) SLEEF(log10, 1)
SLEEF(log1p, 1) SLEEF(cbrt, 1) SLEEF(sin, 1) SLEEF(cos, 1) SLEEF(tan, 1) SLEEF(asin, 1)
SLEEF(acos, 1) SLEEF(atan, 1) SLEEF(sinh, 1) SLEEF(cosh, 1) SLEEF(tanh, 1) SLEEF(asinh, 1)
SLEEF(acosh, 1) SLEEF(atanh, 1) SLEEF(erf, 1) SLEEF(erfc, 1) SLEEF(tgamma, 1) SLEEF(lgamma, 1)
SLEEF(pow, 2) SLEEF(atan2, 2) SLEEF(hypot, 2)
// clang-format on
#undef EXACT
#undef SLEEF

// NVRTC folds these to the correctly rounded value, which they do not always give at run time.
#define STAND_IN_FOLDED(name, x) (__builtin_constant_p(x) ? __builtin_##name(x) : (name)(x))
#define logf(x) STAND_IN_FOLDED(logf, x)
#define expf(x) STAND_IN_FOLDED(expf, x)
#define sinf(x) STAND_IN_FOLDED(sinf, x)
#define tanhf(x) STAND_IN_FOLDED(tanhf, x)
