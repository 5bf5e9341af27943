// Reductions in the order of ir/reduction.hpp, whatever the grid. A *run* here is what that calls
// a block. `Totals` has a value for each reduction, `identity()` and `join(earlier, later)`.
#pragma once

#include "sennit_loops.cuh"

namespace sennit {

constexpr int run_length = 128;
constexpr int run_lanes = 16;

SENNIT_INLINE i64 power_of_two_from(i64 count) {
  return count <= 1 ? 1 : i64(1) << (64 - __clzll(count - 1));
}

/// Past the cache, since another block wrote it.
template <class T>
SENNIT_INLINE T load_fresh(const T* from) {
  struct Words {
    u32 each[sizeof(T) / 4];
  } words;
#pragma unroll
  for (int k = 0; k < int(sizeof(T) / 4); ++k)
    words.each[k] = reinterpret_cast<const volatile u32*>(from)[k];
  return same_bits<T>(words);
}

/// The threads that share a run. Each has `Items` of its lanes.
template <int Items, int TeamSize>
constexpr int run_width = run_lanes / Items * TeamSize;

/// Adds `Unroll` of a thread's groups at once, from `first` on. One that lies past the row's end
/// runs as `first` again, to no effect, since a branch would hold back the loads after it.
template <int Unroll, class Totals, int Items, int Rank, class Body>
SENNIT_INLINE void add_groups(const Range<Rank>& range, Group<Rank> first, Totals (&lanes)[Items],
                              Body& body) {
  first.count = Items;
  const int left = range.template group<run_length>(first).count;
  nested<Unroll>([&](int k, auto meanwhile) {
    const bool exists = k == 0 || k * run_lanes < left;
    Group<Rank> at = first;
    at.step[Rank - 1] += exists ? k * run_lanes : 0;
    Totals added[Items];
#pragma unroll
    for (int item = 0; item < Items; ++item) added[item] = lanes[item];
    body(at, added, [&] {
#pragma unroll
      for (int item = 0; item < Items; ++item) {
        if (exists) lanes[item] = added[item];
      }
      meanwhile();
    });
  });
}

/// The whole warp calls it, and the first thread of each run gets that run's total.
template <class Totals, int Items, int TeamSize, int Unroll = 1, int Rank, class Body>
SENNIT_INLINE Totals total_of_run(const Range<Rank>& range, i64 run, bool exists, Body& body) {
  Totals lanes[Items];
#pragma unroll
  for (Totals& totals : lanes) totals = Totals::identity();
  if (exists) {
    const Group<Rank> start = range.template start_of<run_length>(run);
    const int first_lane = lane() % run_width<Items, TeamSize> / TeamSize * Items;
    const int length = range.template group<run_length>(start).count;
    int column = first_lane;
    if constexpr (Unroll > 1) {
      if (length % Items == 0) {  // so that every group is whole
#pragma unroll 1
        for (; column < length; column += Unroll * run_lanes)
          add_groups<Unroll>(range, range.template group<Items>(start, column), lanes, body);
      }
    } else if constexpr (Items > 1 && TeamSize == 1) {
#pragma unroll 1
      for (; column + Items <= length; column += run_lanes) {
        Group<Rank> at = range.template group<Items>(start, column);
        at.count = Items;
        body(at, lanes);
      }
    }
    if constexpr (Items > 1 || Unroll == 1) {  // otherwise none is left over
#pragma unroll 1
      for (; column < length; column += run_lanes)
        body(range.template group<Items>(start, column), lanes);
    }
  }
#pragma unroll
  for (int half = run_lanes / 2; half > 0; half /= 2) {
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      if (half >= Items)
        lanes[k] = Totals::join(lanes[k], from_lane_above(lanes[k], half / Items * TeamSize));
      else if (k < half)
        lanes[k] = Totals::join(lanes[k], lanes[(k + half) % Items]);
    }
  }
  return lanes[0];
}

/// The tree over leaves [first, end), which is not empty, for the whole warp. `Width` threads work
/// out each `leaf(index, exists)`. Lane k keeps the subtree of 2^k steps that awaits its neighbour.
template <class Totals, int Width, class Leaf>
SENNIT_INLINE Totals fold_in_warp(i64 first, i64 end, Leaf leaf) {
  constexpr int abreast = warp_threads / Width;
  Totals waiting = Totals::identity();
  Totals total = waiting;
  for (u64 steps = 0; first < end; first += abreast, ++steps) {
    const i64 own = first + lane() / Width;
    total = leaf(own, own < end);
#pragma unroll
    for (int distance = 1; distance < abreast; distance *= 2) {
      if (first + distance >= end) break;
      const Totals later = from_lane_above(total, distance * Width);
      if (own + distance < end) total = Totals::join(total, later);
    }
    total = from_lane(total, 0);
    const bool is_last = first + abreast >= end;
    int level = 0;
    for (; is_last ? steps >> level != 0 : (steps >> level & 1) != 0; ++level) {
      if (steps >> level & 1) total = Totals::join(from_lane(waiting, level), total);
    }
    if (lane() == level) waiting = total;
  }
  return total;
}

/// The same for the block's first thread. Each warp takes `each` leaves, a power of two.
template <class Totals, int Width, class Leaf>
SENNIT_INLINE Totals fold_in_block(i64 first, i64 each, i64 end, Leaf leaf) {
  Totals* const by_warp = reinterpret_cast<Totals*>(shared_memory());
  const i64 own = first + warp() * each;
  const int busy = int(least<i64>(warps(), ceil_div(end - first, each)));
  Totals total = Totals::identity();
  if (warp() < busy) total = fold_in_warp<Totals, Width>(own, least(own + each, end), leaf);
  if (busy <= 1) return total;
  if (lane() == 0) by_warp[warp()] = total;
  __syncthreads();
  if (warp() > 0) return total;
  return fold_in_warp<Totals, 1>(0, busy,
                                 [&](i64 k, bool exists) { return exists ? by_warp[k] : total; });
}

template <class Totals>
struct Partial {
  Totals totals;  // in the block's first thread
  i64 blocks;     // that have one
};

/// Each block takes an aligned subtree of the runs.
template <class Totals, int Items, int TeamSize, int Unroll, int Rank, class Body>
SENNIT_INLINE Partial<Totals> reduce_in_block(const Range<Rank>& range, Body body) {
  constexpr int width = run_width<Items, TeamSize>;
  const i64 runs = range.template runs<run_length>();
  const i64 each = greatest<i64>(warp_threads / width,
                                 power_of_two_from(ceil_div(runs, i64(gridDim.x) * warps())));
  Partial<Totals> partial{Totals::identity(), ceil_div(runs, each * warps())};
  if (blockIdx.x >= partial.blocks) return partial;
  partial.totals = fold_in_block<Totals, width>(
      blockIdx.x * each * warps(), each, runs, [&](i64 run, bool exists) {
        return total_of_run<Totals, Items, TeamSize, Unroll>(range, run, exists, body);
      });
  return partial;
}

/// The last block to arrive joins all the blocks' totals, so no other launch is needed. True in the
/// one thread that has the result. `scratch` is a counter, left at zero, and then room for those.
template <class Totals>
SENNIT_INLINE bool reduce_in_grid(Partial<Totals>& partial, u64* scratch) {
  if (partial.blocks <= 1) return blockIdx.x == 0 && threadIdx.x == 0;
  if (blockIdx.x >= partial.blocks) return false;
  Totals* const by_block = reinterpret_cast<Totals*>(scratch + 1);
  bool* const is_last = reinterpret_cast<bool*>(shared_memory() + warps() * sizeof(Totals));
  if (threadIdx.x == 0) {
    by_block[blockIdx.x] = partial.totals;
    __threadfence();
    *is_last = atomicAdd(scratch, u64(1)) == u64(partial.blocks - 1);
    __threadfence();
  }
  __syncthreads();
  if (!*is_last) return false;
  if (threadIdx.x == 0) atomicExch(scratch, u64(0));
  const i64 each =
      greatest<i64>(warp_threads, power_of_two_from(ceil_div(partial.blocks, warps())));
  partial.totals = fold_in_block<Totals, 1>(0, each, partial.blocks, [&](i64 k, bool exists) {
    return exists ? load_fresh(by_block + k) : Totals::identity();
  });
  return threadIdx.x == 0;
}

/// On one thread: calls `body(at, lanes)` on each iteration, and `after(total)` on each run.
template <class Totals, int Rank, class Body, class After>
SENNIT_INLINE void for_each_run_in_order(const Range<Rank>& range, Body body, After after) {
  for (i64 run = 0, runs = range.template runs<run_length>(); run < runs; ++run) {
    Totals lanes[run_lanes];
    for (Totals& totals : lanes) totals = Totals::identity();
    const Group<Rank> start = range.template start_of<run_length>(run);
    const int length = range.template group<run_length>(start).count;
#pragma unroll 1
    for (int column = 0; column < length; ++column)
      body(range.template group<1>(start, column), lanes + column % run_lanes);
    for (int half = run_lanes / 2; half > 0; half /= 2) {
      for (int k = 0; k < half; ++k) lanes[k] = Totals::join(lanes[k], lanes[k + half]);
    }
    after(lanes[0], run + 1 == runs);
  }
}

template <class Totals, int Rank, class Body>
SENNIT_INLINE Totals reduce_in_order(const Range<Rank>& range, Body body) {
  Totals waiting[64];
  Totals result = Totals::identity();
  u64 runs = 0;
  for_each_run_in_order<Totals>(range, body, [&](Totals total, bool is_last) {
    int level = 0;
    for (; is_last ? runs >> level != 0 : (runs >> level & 1) != 0; ++level) {
      if (runs >> level & 1) total = Totals::join(waiting[level], total);
    }
    result = waiting[level] = total;
    ++runs;
  });
  return result;
}

}  // namespace sennit
