// The loop language's operations and views, where C++ would mean something else or nothing.
#pragma once

#include "sennit_ptx.cuh"

#define SENNIT_INLINE __device__ __forceinline__

namespace sennit {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
using f16 = u16;
using bf16 = u16;

template <int Bytes>
struct WordFor {
  using Type = u32;
};
template <>
struct WordFor<8> {
  using Type = u64;
};
/// Unsigned arithmetic wraps, and its low bits are right for every narrower type.
template <class T>
using Word = typename WordFor<sizeof(T)>::Type;
template <class T>
constexpr bool is_signed = T(-1) < T(1);

template <class To, class From>
SENNIT_INLINE To same_bits(From from) {
  To to{};
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

/// As in sennit/float16.hpp.
SENNIT_INLINE f32 rounded_to_odd(f64 value) {
  const f32 nearest = f32(value);
  const u32 truncated = same_bits<u32>(nearest) - u32(fabs(f64(nearest)) > fabs(value));
  return same_bits<f32>(truncated | u32(nearest != value));
}
SENNIT_INLINE f16 to_f16(f64 value) { return to_f16(rounded_to_odd(value)); }
SENNIT_INLINE bf16 to_bf16(f64 value) { return to_bf16(rounded_to_odd(value)); }
SENNIT_INLINE f32 from_bf16(bf16 bits) { return same_bits<f32>(u32(bits) << 16); }

/// Of either kind of 16-bit float.
SENNIT_INLINE u16 with_sign(u16 size, u16 sign) { return (size & 0x7fff) | (sign & 0x8000); }
SENNIT_INLINE u16 high_half(f32 value) { return same_bits<u32>(value) >> 16; }
SENNIT_INLINE u16 high_half(f64 value) { return same_bits<u64>(value) >> 48; }
SENNIT_INLINE f32 from_f16_with_sign(f16 bits) {
  return same_bits<f32>(same_bits<u32>(from_f16(bits)) | u32(bits & 0x8000) << 16);
}

template <class T>
SENNIT_INLINE T plus(T a, T b) {
  return T(Word<T>(a) + Word<T>(b));
}
template <class T>
SENNIT_INLINE T minus(T a, T b) {
  return T(Word<T>(a) - Word<T>(b));
}
template <class T>
SENNIT_INLINE T times(T a, T b) {
  return T(Word<T>(a) * Word<T>(b));
}
template <class T>
SENNIT_INLINE T negated(T a) {
  return T(0 - Word<T>(a));
}
template <class T>
SENNIT_INLINE T magnitude(T a) {
  return is_signed<T> && i64(a) < 0 ? negated(a) : a;
}
template <class T>
SENNIT_INLINE T shifted_left(T a, T b) {
  return T(Word<T>(a) << (b & (8 * sizeof(T) - 1)));
}
template <class T>
SENNIT_INLINE T shifted_right(T a, T b) {
  return T(a >> (b & (8 * sizeof(T) - 1)));
}
template <class T>
SENNIT_INLINE T least(T a, T b) {
  return b < a ? b : a;
}
template <class T>
SENNIT_INLINE T greatest(T a, T b) {
  return a < b ? b : a;
}

template <class T>
SENNIT_INLINE T quotient(T a, T b) {
  return b == T(0) ? T(0) : is_signed<T> && b == T(-1) ? negated(a) : T(a / b);
}

template <class T>
SENNIT_INLINE T modulo(T a, T b) {
  return b == T(0) || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
}

template <class T>
SENNIT_INLINE T gcd(T a, T b) {
  const auto size = [](T value) {
    return is_signed<T> && i64(value) < 0 ? 0 - Word<T>(value) : Word<T>(value);
  };
  Word<T> x = size(a), y = size(b);
  while (y != 0) {
    const Word<T> rest = x % y;
    x = y;
    y = rest;
  }
  return T(x);
}

template <class To, class From>
SENNIT_INLINE To saturated(From value) {
  constexpr To lowest = is_signed<To> ? To(u64(1) << (8 * sizeof(To) - 1)) : To(0);
  constexpr To highest = To(~lowest);
  return value != value           ? To(0)
         : value <= From(lowest)  ? lowest
         : value >= From(highest) ? highest
                                  : To(value);
}

template <class T>
SENNIT_INLINE int exponent(T value) {
  return value < T(100000) ? (value > T(-100000) ? int(value) : -100000) : 100000;
}

/// An index of a local array, kept inside it.
template <int Size>
SENNIT_INLINE int within(i64 index) {
  return u64(index) < Size ? int(index) : Size - 1;
}

/// Makes an element `change(old)` atomically, and gives the old value. One narrower than a word
/// goes through the word that holds it.
template <class T, class Change>
SENNIT_INLINE T atomic_update(T* element, Change change) {
  using W = Word<T>;
  W* const word = reinterpret_cast<W*>(u64(element) & ~u64(sizeof(W) - 1));
  const int shift = 8 * int(u64(element) - u64(word));
  const W mask = W(~W(0)) >> (8 * (sizeof(W) - sizeof(T))) << shift;
  for (W seen = atomicOr(word, W(0));;) {
    const T old = same_bits<T>(W(seen >> shift));
    const W wanted = (seen & ~mask) | same_bits<W>(T(change(old))) << shift;
    const W found = wanted == seen ? seen : atomicCAS(word, seen, wanted);
    if (found == seen) return old;
    seen = found;
  }
}

/// `Offset` holds that of any element. An i32 takes half the instructions.
template <class T, int Rank, bool UnitStride, class Offset>
struct View {
  T* data;
  i64 strides[Rank];

  template <class... Indices>
  SENNIT_INLINE T& operator()(Indices... indices) const {
    const Offset at[] = {Offset(indices)...};
    Offset offset = UnitStride ? at[Rank - 1] : at[Rank - 1] * Offset(strides[Rank - 1]);
#pragma unroll
    for (int d = 0; d < Rank - 1; ++d) offset += at[d] * Offset(strides[d]);
    return data[offset];
  }
};

/// The first failure among a graph's kernels.
struct Status {
  u64 failed;  // which one, from 1
  u64 check;
  u64 values[3];
  i64 iteration[8];
  volatile u32* tell_host;

  /// A kernel's own failure does not stop it, since its other blocks may be waiting for this one.
  SENNIT_INLINE bool stops(u64 own) const {
    const u64 seen = *static_cast<const volatile u64*>(&failed);
    return seen != 0 && seen != own;
  }

  SENNIT_INLINE void report(const Status& failure) {
    if (atomicCAS(&failed, u64(0), failure.failed) != 0) return;
    *tell_host = 1;
    check = failure.check;
    for (int k = 0; k < 3; ++k) values[k] = failure.values[k];
    for (int d = 0; d < 8; ++d) iteration[d] = failure.iteration[d];
  }
};

/// What a graph's kernels print, for the host to write out.
template <u64 Capacity>
struct Log {
  u64 count;
  struct {
    u64 text, bits;
  } lines[Capacity];

  template <class T>
  SENNIT_INLINE void print(u64 text, T value) {
    const u64 place = count++;  // a kernel that prints has one thread, and runs alone
    if (place < Capacity) lines[place] = {text, same_bits<u64>(value)};
  }
};

}  // namespace sennit
