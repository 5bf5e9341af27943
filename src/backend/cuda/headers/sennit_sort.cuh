// A stable radix sort, a byte at a time. Each warp has a stretch of the keys, and a row of counts.
#pragma once

#include "sennit_loops.cuh"

namespace sennit {

constexpr int radix = 256;

/// An unsigned number that rises as the key does. `Infinity` is a float's bits, or 0 for an
/// integer.
template <class Bits, bool IsSigned, Bits Infinity>
SENNIT_INLINE Bits rank_of(Bits bits) {
  constexpr Bits sign = Bits(Bits(1) << (8 * sizeof(Bits) - 1));
  if (Infinity == 0) return IsSigned ? bits ^ sign : bits;
  const Bits size = bits & ~sign;
  if (size > Infinity) return ~Bits(0);  // NaNs are last, and equal
  return size == 0 || size == bits ? bits | sign : ~bits;
}

/// A warp's stretch.
struct Keys {
  SENNIT_INLINE explicit Keys(i64 keys)
      : index(blockIdx.x * warps() + warp()), count(gridDim.x * warps()) {
    const i64 length = ceil_div(keys, i64(count) * warp_threads) * warp_threads;
    lo = index * length;
    hi = least(lo + length, keys);
  }

  int index, count;
  i64 lo, hi;
};

SENNIT_INLINE i64* own_counters() {
  return reinterpret_cast<i64*>(shared_memory()) + radix * warp();
}

/// Of the lanes below this one.
SENNIT_INLINE i64 sum_below(i64 value) {
  i64 sum = value;
#pragma unroll
  for (int distance = 1; distance < warp_threads; distance *= 2) {
    const i64 below = from_lane_below(sum, distance);
    if (lane() >= distance) sum += below;
  }
  return sum - value;
}

/// Calls `visit(k, key, place)` for each key of the stretch. Its digit's counter gives the place.
template <class Read, class Visit>
SENNIT_INLINE void place_keys(const Keys& own, int shift, Read read, Visit visit) {
  i64* const counters = own_counters();
  for (i64 k = own.lo + lane(); k - lane() < own.hi; k += warp_threads) {
    const bool exists = k < own.hi;
    const auto key = read(exists ? k : own.lo);
    const int digit = exists ? int(key >> shift & (radix - 1)) : radix;
    const u32 alike = __match_any_sync(whole_warp, digit);
    const int before = __popc(alike & ((1u << lane()) - 1));
    __syncwarp();
    const i64 first = exists ? counters[digit] : 0;
    __syncwarp();
    if (!exists) continue;
    if (before == 0) counters[digit] = first + __popc(alike);
    visit(k, key, first + before);
  }
}

/// `counts` has a row for each digit, with a place for each stretch.
template <class Read>
SENNIT_INLINE void count_digits(i64 keys, int shift, i64* counts, Read read) {
  const Keys own(keys);
  for (int digit = lane(); digit < radix; digit += warp_threads) own_counters()[digit] = 0;
  place_keys(own, shift, read, [](i64, auto, i64) {});
  __syncwarp();
  for (int digit = lane(); digit < radix; digit += warp_threads)
    counts[digit * own.count + own.index] = own_counters()[digit];
}

/// A warp to each digit. Each count becomes the sum of those before it in its row.
SENNIT_INLINE void scan_counts(int stretches, i64* counts, i64* totals) {
  const int digit = blockIdx.x * warps() + warp();
  i64* const row = counts + digit * stretches;
  i64 total = 0;
  for (int k = lane(); k - lane() < stretches; k += warp_threads) {
    const i64 count = k < stretches ? row[k] : 0;
    const i64 before = total + sum_below(count);
    if (k < stretches) row[k] = before;
    total = from_lane(before + count, warp_threads - 1);
  }
  if (lane() == 0) totals[digit] = total;
}

template <class Read, class Visit>
SENNIT_INLINE void move_keys(i64 keys, int shift, const i64* counts, const i64* totals, Read read,
                             Visit visit) {
  const Keys own(keys);
  i64 total = 0;
  for (int digit = lane(); digit < radix; digit += warp_threads) {
    const i64 before = total + sum_below(totals[digit]);
    own_counters()[digit] = before + counts[digit * own.count + own.index];
    total = from_lane(before + totals[digit], warp_threads - 1);
  }
  place_keys(own, shift, read, visit);
}

}  // namespace sennit
