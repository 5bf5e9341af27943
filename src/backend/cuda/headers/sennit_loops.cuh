// How threads share a range out. Each takes *groups* of consecutive iterations of one row.
#pragma once

#include "sennit_values.cuh"

namespace sennit {

constexpr int warp_threads = 32;
constexpr u32 whole_warp = ~0u;

SENNIT_INLINE int lane() { return threadIdx.x % warp_threads; }
SENNIT_INLINE int warp() { return threadIdx.x / warp_threads; }
SENNIT_INLINE int warps() { return blockDim.x / warp_threads; }
SENNIT_INLINE i64 ceil_div(i64 count, i64 step) { return (u64(count) + step - 1) / u64(step); }

/// `exchange` moves one word.
template <class T, class Exchange>
SENNIT_INLINE T by_words(const T& value, Exchange exchange) {
  struct Words {
    Word<T> each[(sizeof(T) + sizeof(Word<T>) - 1) / sizeof(Word<T>)];
  };
  Words words = same_bits<Words>(value);
#pragma unroll
  for (auto& word : words.each) word = exchange(word);
  return same_bits<T>(words);
}

template <class T>
SENNIT_INLINE T from_lane(const T& value, int source, u32 among = whole_warp) {
  return by_words(value, [&](Word<T> word) { return __shfl_sync(among, word, source); });
}

template <class T>
SENNIT_INLINE T from_lane_above(const T& value, int distance) {
  return by_words(value,
                  [&](Word<T> word) { return __shfl_down_sync(whole_warp, word, distance); });
}

template <class T>
SENNIT_INLINE T from_lane_below(const T& value, int distance) {
  return by_words(value, [&](Word<T> word) { return __shfl_up_sync(whole_warp, word, distance); });
}

template <int Rank>
struct Group {
  i64 step[Rank];  // of its first iteration, from the range's start
  int count;
};

template <int Rank>
struct Range {
  i64 lo[Rank];
  i64 extent[Rank];

  SENNIT_INLINE i64 columns() const { return extent[Rank - 1]; }
  SENNIT_INLINE i64 rows() const {
    i64 count = 1;
#pragma unroll
    for (int d = 0; d < Rank - 1; ++d) count *= extent[d];
    return count;
  }

  /// How many runs of `Length` the rows are cut into.
  template <int Length>
  SENNIT_INLINE i64 runs() const {
    return rows() * ceil_div(columns(), Length);
  }

  /// Where one of them starts.
  template <int Length>
  SENNIT_INLINE Group<Rank> start_of(u64 run) const {
    Group<Rank> at;
#pragma unroll
    for (int d = Rank - 1; d >= 0; --d) {
      const u64 count = d == Rank - 1 ? ceil_div(columns(), Length) : extent[d];
      const u64 rest = d > 0 ? run / count : 0;
      at.step[d] = (run - rest * count) * (d == Rank - 1 ? Length : 1);
      run = rest;
    }
    return at;
  }

  /// The group that lies `columns` on from there. Its count is 0 or less past the row's end.
  template <int Items>
  SENNIT_INLINE Group<Rank> group(Group<Rank> start, int skipped = 0) const {
    start.step[Rank - 1] += skipped;
    start.count = int(least<i64>(Items, columns() - start.step[Rank - 1]));
    return start;
  }
};

template <class T, int Items>
struct alignas(sizeof(T) * Items < 16 ? sizeof(T) * Items : 16) Pack {
  T item[Items];
};

/// An access whose elements lie side by side and aligned, so that a group's take one instruction.
template <class T, int Rank, int Items, class Offset>
struct Packed {
  T* first;
  i64 strides[Rank];

  SENNIT_INLINE T* address(const Group<Rank>& at) const {
    Offset offset = Offset(at.step[Rank - 1]);
#pragma unroll
    for (int d = 0; d < Rank - 1; ++d) offset += Offset(at.step[d]) * Offset(strides[d]);
    return first + offset;
  }

  SENNIT_INLINE Pack<T, Items> load(const Group<Rank>& at) const {
    if (at.count == Items) return *reinterpret_cast<const Pack<T, Items>*>(address(at));
    Pack<T, Items> pack{};
#pragma unroll
    for (int k = 0; k < Items - 1; ++k) {
      if (k < at.count) pack.item[k] = address(at)[k];
    }
    return pack;
  }

  SENNIT_INLINE void store(const Group<Rank>& at, const Pack<T, Items>& pack) const {
    if (at.count == Items) {
      *reinterpret_cast<Pack<T, Items>*>(address(at)) = pack;
      return;
    }
#pragma unroll
    for (int k = 0; k < Items - 1; ++k) {
      if (k < at.count) address(at)[k] = pack.item[k];
    }
  }
};

/// Threads of a warp that run one iteration together. They share its inner loops' passes out, and
/// all compute the rest, which only the first one stores.
template <int Size>
struct Team {
  SENNIT_INLINE static int member() { return lane() % Size; }
  SENNIT_INLINE static u32 mask() {
    return whole_warp >> (warp_threads - Size) << (lane() - member());
  }
  SENNIT_INLINE static void sync() { __syncwarp(mask()); }

  template <class T>
  SENNIT_INLINE static T from(int other, T value) {
    return from_lane(value, lane() - member() + other, mask());
  }

  SENNIT_INLINE static bool any(bool own) {
#pragma unroll
    for (int distance = 1; distance < Size; distance *= 2) own |= from(member() ^ distance, own);
    return own;
  }

  template <class Effect>
  SENNIT_INLINE static void once(Effect effect) {
    sync();
    if (member() == 0) effect();
    sync();
  }

  template <class T, class Effect>
  SENNIT_INLINE static T once_for_all(Effect effect) {
    T value{};
    once([&] { value = effect(); });
    return from(0, value);
  }

  /// A nested reduction has a partial result for each member. Masks keep them all in registers,
  /// where a choice would be made an index.
  template <class T>
  SENNIT_INLINE static T own(const T (&partials)[Size]) {
    Word<T> bits = 0;
#pragma unroll
    for (int k = 0; k < Size; ++k)
      bits |= same_bits<Word<T>>(partials[k]) & -Word<T>(k == member());
    return same_bits<T>(bits);
  }

  template <class T>
  SENNIT_INLINE static void gather(T (&partials)[Size], T own) {
#pragma unroll
    for (int k = 0; k < Size; ++k) partials[k] = from(k, own);
  }
};

/// Calls `body` on a group that is not empty. A whole one has code of its own, with no branch
/// between its loads.
template <int Items, int Rank, class Body, class... Rest>
SENNIT_INLINE void run_group(Group<Rank> at, Body& body, Rest&... rest) {
  if (Items > 1 && at.count < Items) return body(at, rest...);
  at.count = Items;
  body(at, rest...);
}

/// A grid-stride loop, in which neighbouring threads take neighbouring groups.
template <int Items, int TeamSize, int Rank, class Body>
SENNIT_INLINE void for_each_group(const Range<Rank>& range, Body body) {
  const i64 groups = range.template runs<Items>();
  const i64 stride = i64(gridDim.x) * blockDim.x / TeamSize;
  for (i64 k = (i64(blockIdx.x) * blockDim.x + threadIdx.x) / TeamSize; k < groups; k += stride)
    run_group<Items>(range.template group<Items>(range.template start_of<Items>(k)), body);
}

/// For one thread, which may be any of a wider grid.
template <int Rank, class Body>
SENNIT_INLINE void for_each_in_order(const Range<Rank>& range, Body body) {
  for (i64 k = 0, count = range.template runs<1>(); k < count; ++k)
    body(range.template group<1>(range.template start_of<1>(k)));
}

/// A body calls its last argument between its loads and its stores. This is the default.
struct Nothing {
  SENNIT_INLINE void operator()() const {}
};

/// Calls `run(k, meanwhile)` for each k, with the next call as `meanwhile`. So all their loads come
/// before any of their stores, and are in flight together.
template <int Count, int K = 0, class Run>
SENNIT_INLINE void nested(const Run& run) {
  if constexpr (K < Count) run(K, [&] { nested<Count, K + 1>(run); });
}

/// The same loop, in which a thread takes `Unroll` groups at once: from neighbouring rows, which
/// may share loads, or with one row, a warp's width apart.
template <int Items, int Unroll, int Rank, class Body>
SENNIT_INLINE void for_each_tile(const Range<Rank>& range, Body body) {
  constexpr int across = Rank == 1 ? 0 : Rank - 2;
  constexpr int apart = Rank == 1 ? warp_threads * Items : 1;
  Range<Rank> tiles = range;
  tiles.extent[across] = ceil_div(range.extent[across], Unroll * apart) * apart;
  for_each_group<Items, 1>(tiles, [&](Group<Rank> first) {
    first.step[across] += first.step[across] / apart * apart * (Unroll - 1);
    const auto nth = [&](int k) {
      Group<Rank> at = first;
      at.step[across] += k * apart;
      return at;
    };
    const i64 end = nth(Unroll - 1).step[across] + (Rank == 1 ? Items : 1);
    if (first.count == Items && end <= range.extent[across])
      return nested<Unroll>([&](int k, auto meanwhile) { body(nth(k), meanwhile); });
#pragma unroll 1
    for (int k = 0; k < Unroll && nth(k).step[across] < range.extent[across]; ++k)
      body(range.template group<Items>(nth(k)));
  });
}

/// `range` with only the dimensions that have a bit in `Mask`; the others have one step.
template <unsigned Mask, int Rank>
SENNIT_INLINE Range<Rank> along(Range<Rank> range) {
#pragma unroll
  for (int d = 0; d < Rank; ++d) {
    if ((Mask >> d & 1) == 0) range.extent[d] = 1;
  }
  return range;
}

/// The iteration that lies `steps` on from `start`, along the dimensions of `range`.
template <int Rank>
SENNIT_INLINE Group<Rank> moved(Group<Rank> start, const Range<Rank>& range, i64 steps) {
  const Group<Rank> by = range.template start_of<1>(steps);
#pragma unroll
  for (int d = 0; d < Rank; ++d) start.step[d] += by.step[d];
  start.count = 1;
  return start;
}

/// Threads share out the `Free` dimensions, and each runs through the others in order.
template <unsigned Free, int Rank, class Body>
SENNIT_INLINE void for_each_strand(const Range<Rank>& range, Body body) {
  const Range<Rank> rest = along<~Free>(range);
  for_each_group<1, 1>(along<Free>(range), [&](const Group<Rank>& start) {
    for (i64 k = 0, count = rest.template runs<1>(); k < count; ++k) body(moved(start, rest, k));
  });
}

/// For a grid of one block, which finishes each step of the first `Stepped` dimensions before the
/// next.
template <int Stepped, int Rank, class Body>
SENNIT_INLINE void for_each_step(const Range<Rank>& range, Body body) {
  constexpr unsigned first = (1u << Stepped) - 1;
  const Range<Rank> steps = along<first>(range);
  for (i64 k = 0, count = steps.template runs<1>(); k < count; ++k) {
    for_each_group<1, 1>(along<~first>(range),
                         [&](const Group<Rank>& start) { body(moved(start, steps, k)); });
    __syncthreads();
  }
}

}  // namespace sennit
