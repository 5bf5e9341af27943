// Scans. `add(at, lanes)` is the reduction that gives what a group contributes, and
// `body(at, running, shadow)` runs it. Each returns true in the one thread that has the `result`.
#pragma once

#include "sennit_reduce.cuh"

namespace sennit {

/// `Blocked` is ir::Scan's: each run starts from the totals of those before it.
template <bool Blocked, class Totals, int Rank, class Body>
SENNIT_INLINE bool scan_in_order(const Range<Rank>& range, Totals& result, Body body) {
  Totals before = result = Totals::identity();
  for_each_run_in_order<Totals>(
      range, [&](const Group<Rank>& at, Totals* shadow) { body(at, result, *shadow); },
      [&](Totals total, bool is_last) {
        if (Blocked && !is_last) result = before = Totals::join(before, total);
      });
  return true;
}

// An exact scan gives the same in any order. Each warp has one stretch of the range. One launch
// totals the stretches, and a second walks them; `scratch` has each warp's total, then each
// block's.

template <int Items>
struct Stretch {
  SENNIT_INLINE explicit Stretch(const Range<1>& range) {
    const i64 groups = range.runs<Items>();
    const i64 each = ceil_div(groups, i64(gridDim.x) * blockDim.x) * warp_threads;
    first = (i64(blockIdx.x) * warps() + warp()) * each;
    end = least(first + each, groups);
  }

  i64 first, end;
};

template <class Totals>
SENNIT_INLINE Totals total_in_warp(Totals total) {
#pragma unroll
  for (int distance = warp_threads / 2; distance > 0; distance /= 2)
    total = Totals::join(total, from_lane_above(total, distance));
  return from_lane(total, 0);
}

template <class Totals, int Items, class Add>
SENNIT_INLINE Totals total_of_group(const Group<1>& at, Add& add) {
  Totals lanes[Items];
#pragma unroll
  for (Totals& totals : lanes) totals = Totals::identity();
  if (at.count > 0) run_group<Items>(at, add, lanes);
#pragma unroll
  for (int k = 1; k < Items; ++k) lanes[0] = Totals::join(lanes[0], lanes[k]);
  return lanes[0];
}

template <class Totals, int Items, class Add>
SENNIT_INLINE void total_stretches(const Range<1>& range, u64* scratch, Add add) {
  const Stretch<Items> stretch(range);
  Totals* const by_warp = reinterpret_cast<Totals*>(scratch) + blockIdx.x * warps();
  Totals total = Totals::identity();
  for (i64 k = stretch.first + lane(); k < stretch.end; k += warp_threads)
    total = Totals::join(
        total, total_of_group<Totals, Items>(range.group<Items>(range.start_of<Items>(k)), add));
  total = total_in_warp(total);
  if (lane() == 0) by_warp[warp()] = total;
  __syncthreads();
  if (warp() > 0) return;
  total = total_in_warp(lane() < warps() ? by_warp[lane()] : Totals::identity());
  if (lane() == 0) reinterpret_cast<Totals*>(scratch)[gridDim.x * warps() + blockIdx.x] = total;
}

template <int Items, class Totals, class Add, class Body>
SENNIT_INLINE bool scan_stretches(const Range<1>& range, u64* scratch, Totals& result, Add add,
                                  Body body) {
  const Stretch<Items> stretch(range);
  Totals before = result = Totals::identity();
  if (stretch.first >= stretch.end)
    return range.columns() == 0 && blockIdx.x == 0 && threadIdx.x == 0;
  if (stretch.first > 0) {
    const Totals* const totals = reinterpret_cast<const Totals*>(scratch);
    if (lane() < warp()) before = totals[blockIdx.x * warps() + lane()];
    for (u32 k = lane(); k < blockIdx.x; k += warp_threads)
      before = Totals::join(before, totals[gridDim.x * warps() + k]);
    before = total_in_warp(before);
  }
  bool has_result = false;
  for (i64 first = stretch.first; first < stretch.end; first += warp_threads) {
    const Group<1> at = range.group<Items>(range.start_of<Items>(first + lane()));
    Totals through = total_of_group<Totals, Items>(at, add);
#pragma unroll
    for (int distance = 1; distance < warp_threads; distance *= 2) {
      const Totals earlier = from_lane_below(through, distance);
      if (lane() >= distance) through = Totals::join(earlier, through);
    }
    const Totals earlier = from_lane_below(through, 1);
    result = lane() > 0 ? Totals::join(before, earlier) : before;
    before = Totals::join(before, from_lane(through, warp_threads - 1));
    Totals shadow = Totals::identity();
    if (at.count > 0) run_group<Items>(at, body, result, shadow);
    has_result = at.count > 0 && at.step[0] + at.count == range.columns();
  }
  return has_result;
}

/// All zero between launches, but for the carry.
template <class Totals>
struct Relay {
  u64 tickets, turn, finished;
  Totals carry;
};

/// Waits for the tile before, and makes each run's total the sum of all those ahead of it.
template <class Totals>
SENNIT_INLINE void pass_on(Relay<Totals>& relay, u64 tile, Totals* by_run, int runs) {
  while (*static_cast<volatile u64*>(&relay.turn) != tile) __nanosleep(32);
  __threadfence();
  Totals before = tile == 0 ? Totals::identity() : load_fresh(&relay.carry);
  for (int k = 0; k < runs; ++k) {
    const Totals total = by_run[k];
    by_run[k] = before;
    before = Totals::join(before, total);
  }
  relay.carry = before;
  __threadfence();
  atomicExch(&relay.turn, tile + 1);
}

/// A floating-point scan, in one launch. Blocks take tiles by ticket, so the one that a block waits
/// for is always running. A tile has a run for each thread.
template <int Items, class Totals, class Add, class Body>
SENNIT_INLINE bool scan_runs(const Range<1>& range, u64* scratch, Totals& result, Add add,
                             Body body) {
  constexpr int width = run_width<Items, 1>;
  Relay<Totals>& relay = *reinterpret_cast<Relay<Totals>*>(scratch);
  u64* const ticket = reinterpret_cast<u64*>(shared_memory());
  Totals* const by_run = reinterpret_cast<Totals*>(ticket + 1);
  const i64 runs = range.runs<run_length>();
  bool has_result = runs == 0 && blockIdx.x == 0 && threadIdx.x == 0;
  result = Totals::identity();
  for (;;) {
    if (threadIdx.x == 0) *ticket = atomicAdd(&relay.tickets, u64(1));
    __syncthreads();
    const u64 tile = *ticket;
    const i64 first = tile * blockDim.x;
    if (first >= runs) break;
    const int count = int(least<i64>(blockDim.x, runs - first));
    for (int k = warp() * warp_threads / width; k < count; k += blockDim.x / width) {
      const int own = k + lane() / width;
      const Totals total = total_of_run<Totals, Items, 1>(range, first + own, own < count, add);
      if (own < count && lane() % width == 0) by_run[own] = total;
    }
    __syncthreads();
    if (threadIdx.x == 0) pass_on(relay, tile, by_run, count);
    __syncthreads();
    if (int(threadIdx.x) >= count) continue;
    const Group<1> start = range.start_of<run_length>(first + threadIdx.x);
    Totals shadow = Totals::identity();
    result = by_run[threadIdx.x];
#pragma unroll 1
    for (int column = 0, end = range.group<run_length>(start).count; column < end; column += Items)
      run_group<Items>(range.group<Items>(start, column), body, result, shadow);
    has_result = first + threadIdx.x + 1 == runs;
  }
  if (threadIdx.x > 0) return has_result;
  __threadfence();
  if (atomicAdd(&relay.finished, u64(1)) + 1 == gridDim.x) {
    __threadfence();
    atomicExch(&relay.tickets, u64(0));
    atomicExch(&relay.turn, u64(0));
    atomicExch(&relay.finished, u64(0));
  }
  return has_result;
}

}  // namespace sennit
