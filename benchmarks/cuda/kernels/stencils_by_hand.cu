// launches and heat, with many steps taken in registers.

constexpr int means_in_a_lane = 8;

__device__ __forceinline__ void take_means(int n, const double (&from)[means_in_a_lane],
                                           double (&to)[means_in_a_lane]) {
  const double before = __shfl_up_sync(all_lanes, from[means_in_a_lane - 1], 1);
  const double after = __shfl_down_sync(all_lanes, from[0], 1);
#pragma unroll
  for (int k = 0; k < means_in_a_lane; ++k) {
    const int i = threadIdx.x * means_in_a_lane + k;
    const double left = k > 0 ? from[k - 1] : before;
    const double right = k < means_in_a_lane - 1 ? from[k + 1] : after;
    if (i >= 1 && i < n - 1) to[k] = (left + right) / 2;
  }
}

/// One warp holds both arrays, so that a step needs no barrier.
extern "C" __global__ void launches_by_hand(int n, int steps, double* __restrict__ p,
                                            double* __restrict__ q) {
  const int first = threadIdx.x * means_in_a_lane;
  double ps[means_in_a_lane];
  double qs[means_in_a_lane];
#pragma unroll
  for (int k = 0; k < means_in_a_lane; ++k) {
    ps[k] = first + k < n ? p[first + k] : 0;
    qs[k] = first + k < n ? q[first + k] : 0;
  }
  for (int step = 0; step < steps; step += 2) {
    take_means(n, ps, qs);
    take_means(n, qs, ps);
  }
#pragma unroll
  for (int k = 0; k < means_in_a_lane; ++k) {
    if (first + k >= n) continue;
    p[first + k] = ps[k];
    q[first + k] = qs[k];
  }
}

// A pass of heat takes `depth` steps on overlapping pieces, each of which loses a point from every
// edge at every step. Odd steps have the border of `v`, and even ones that of `from`.
constexpr int depth = 8;

struct HeatPass {
  int side;
  const double* from;
  double* to;
  double* v;
  bool is_last;  // then v gets the last step but one

  __device__ bool holds(int row, int column) const {
    return row >= 0 && row < side && column >= 0 && column < side;
  }
  __device__ bool is_border(int row, int column) const {
    return holds(row, column) && (row == 0 || row == side - 1 || column == 0 || column == side - 1);
  }
  __device__ Pair load(int row, int column) const {
    return holds(row, column) ? *reinterpret_cast<const Pair*>(from + row * side + column) : Pair{};
  }
  /// `value`, but for points on the border, which come from `grid`.
  __device__ Pair with_border(Pair value, const double* grid, int row, int column) const {
    if (is_border(row, column)) value.x = grid[row * side + column];
    if (is_border(row, column + 1)) value.y = grid[row * side + column + 1];
    return value;
  }
  template <bool NearBorder>
  __device__ void store(int row, int column, Pair value, Pair previous) const {
    if (NearBorder && !holds(row, column)) return;
    const int k = row * side + column;
    *reinterpret_cast<Pair*>(to + k) = value;
    if (!is_last) return;
    if (NearBorder) {  // others may be reading v's border
      if (!is_border(row, column)) v[k] = previous.x;
      if (!is_border(row, column + 1)) v[k + 1] = previous.y;
    } else {
      *reinterpret_cast<Pair*>(v + k) = previous;
    }
  }
};

/// A warp holds a run of each row, with `Width` pairs in a lane.
template <int Width>
__device__ __forceinline__ Pairs<Width> jacobi(Pairs<Width> above, Pairs<Width> middle,
                                               Pairs<Width> below) {
  const double before = __shfl_up_sync(all_lanes, middle.at[Width - 1].y, 1);
  const double after = __shfl_down_sync(all_lanes, middle.at[0].x, 1);
  Pairs<Width> next;
#pragma unroll
  for (int k = 0; k < Width; ++k) {
    const Pair left{k > 0 ? middle.at[k - 1].y : before, middle.at[k].x};
    const Pair right{middle.at[k].y, k < Width - 1 ? middle.at[k + 1].x : after};
    next.at[k] = 0.2 * (middle.at[k] + above.at[k] + left + right + below.at[k]);
  }
  return next;
}

/// A warp runs down a strip, with each step a row behind the one before.
template <int Width, bool NearBorder>
__device__ __forceinline__ void sweep_strip(const HeatPass& pass, int top, int bottom, int left) {
  using Row = Pairs<Width>;
  const int offset = threadIdx.x % 32 * 2 * Width;
  const int column = left - depth + offset;
  const bool is_kept = offset >= depth && offset < 64 * Width - depth;
  const auto load = [&](int row) {
    Row loaded;
#pragma unroll
    for (int k = 0; k < Width; ++k) loaded.at[k] = pass.load(row, column + 2 * k);
    return loaded;
  };
  Row above[depth] = {};
  Row middle[depth] = {};
  Row next = load(top - depth);
  Row after_next = load(top - depth + 1);
#pragma unroll 3  // so that rows change roles without being moved
  for (int front = top - depth; front < bottom + depth; ++front) {
    Row below = next;
    next = after_next;
    after_next = load(front + 2);
#pragma unroll
    for (int step = 0; step < depth; ++step) {
      Row stepped = jacobi(above[step], middle[step], below);
#pragma unroll
      for (int k = 0; k < Width && NearBorder; ++k)
        stepped.at[k] = pass.with_border(stepped.at[k], step % 2 == 0 ? pass.v : pass.from,
                                         front - step - 1, column + 2 * k);
      above[step] = middle[step];
      middle[step] = below;
      below = stepped;
    }
    if (front - depth < top || !is_kept) continue;
#pragma unroll
    for (int k = 0; k < Width; ++k)
      pass.store<NearBorder>(front - depth, column + 2 * k, below.at[k], above[depth - 1].at[k]);
  }
}

template <int Width>
__device__ __forceinline__ void sweep_strips(const HeatPass& pass, int height) {
  constexpr int kept_columns = 64 * Width - 2 * depth;
  const int left = blockIdx.x * kept_columns;
  const int top = blockIdx.y * height;
  const int bottom = top + height < pass.side ? top + height : pass.side;
  if (top <= depth || left <= depth || bottom + depth >= pass.side ||
      left + kept_columns + depth >= pass.side) {
    sweep_strip<Width, true>(pass, top, bottom, left);
  } else {
    sweep_strip<Width, false>(pass, top, bottom, left);
  }
}

// For large grids. A block is one warp.
extern "C" __global__ void __launch_bounds__(32, 12)
    heat_in_narrow_strips(HeatPass pass, int height) {
  sweep_strips<1>(pass, height);
}

extern "C" __global__ void __launch_bounds__(32, 8) heat_in_wide_strips(HeatPass pass, int height) {
  sweep_strips<2>(pass, height);
}

/// For small grids, where a strip's rows would wait on each other: a block holds 32 by 64 points,
/// and its warps trade their outer rows through shared memory.
extern "C" __global__ void __launch_bounds__(256) heat_in_tiles(HeatPass pass) {
  using Row = Pairs<1>;
  constexpr int warps = 8;
  constexpr int rows = 4;  // in a warp
  follow_previous_kernel();
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int top = blockIdx.y * (warps * rows - 2 * depth) + warp * rows - depth;
  const int column = blockIdx.x * (64 - 2 * depth) + 2 * lane - depth;
  Row now[rows];
  Row previous[rows];
#pragma unroll
  for (int k = 0; k < rows; ++k) {
    now[k].at[0] = pass.load(top + k, column);
    previous[k].at[0] = pass.with_border({}, pass.v, top + k, column);
  }
#pragma unroll
  for (int step = 0; step < depth; ++step) {
    // Odd and even steps have places of their own, so that one barrier is enough.
    Row* firsts = reinterpret_cast<Row*>(sennit::shared_memory()) + step % 2 * 2 * warps * 32;
    Row* lasts = firsts + warps * 32;
    firsts[threadIdx.x] = now[0];
    lasts[threadIdx.x] = now[rows - 1];
    __syncthreads();
    Row above = warp > 0 ? lasts[threadIdx.x - 32] : Row{};
    const Row below = warp < warps - 1 ? firsts[threadIdx.x + 32] : Row{};
#pragma unroll
    for (int k = 0; k < rows; ++k) {
      Row next = jacobi(above, now[k], k < rows - 1 ? now[k + 1] : below);
      if (pass.is_border(top + k, column)) next.at[0].x = previous[k].at[0].x;
      if (pass.is_border(top + k, column + 1)) next.at[0].y = previous[k].at[0].y;
      above = previous[k] = now[k];
      now[k] = next;
    }
  }
  if (warp * rows < depth || warp * rows >= warps * rows - depth) return;
  if (2 * lane < depth || 2 * lane >= 64 - depth) return;
#pragma unroll
  for (int k = 0; k < rows; ++k) pass.store<true>(top + k, column, now[k].at[0], previous[k].at[0]);
}
