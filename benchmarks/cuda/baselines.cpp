#include "benchmarks/cuda/baselines.hpp"

#include <algorithm>
#include <utility>

namespace sennit::bench::gpu {
namespace {

constexpr int block_threads = 256;
constexpr int sum_bytes = 33 * sizeof(double);  // of shared memory
/// For a grid-stride loop, on each multiprocessor: a wave that any GPU holds at once, and many.
constexpr int few_blocks = 4;
constexpr int many_blocks = 32;

// These and their constants are the kernels' own.
struct SumScratch {
  double* parts;
  unsigned* arrived;
};

struct HeatPass {
  int side;
  const double* from;
  double* to;
  double* v;
  bool is_last;
};
constexpr int heat_depth = 8;
static_assert(heat_steps == 2 * heat_depth, "one pass goes to a spare grid, and one comes back");

struct Csr {
  int rows;
  const std::int32_t* start;
  const std::int32_t* column;
  const double* value;
};
constexpr Count lanes_for_a_row = 8;

struct Cg {
  int pairs;
  double *x, *r, *p, *q;
  double *rr, *old_rr, *alpha;
  double *pq_parts, *rr_parts;
};

int pieces(Count items, Count each) { return static_cast<int>((items + each - 1) / each); }
int pairs_in(Count n) { return static_cast<int>(n / 2); }

/// With a thread for each item.
Launch over(const char* kernel, Count items, std::vector<Argument> arguments) {
  return {kernel, {pieces(items, block_threads)}, {block_threads}, std::move(arguments)};
}

Launch over_grid(const char* kernel, Count side, const double* from, double* to) {
  constexpr Extent block{64, 4};
  const Extent grid{pieces(side, block.x), pieces(side, block.y)};
  return {kernel, grid, block, {static_cast<int>(side), from, to}};
}

/// A grid-stride loop, with no more threads than it can use.
Launch strided(const Gpu& gpu, const char* kernel, Count threads, int blocks_each,
               std::vector<Argument> arguments) {
  const int blocks = std::min(pieces(threads, block_threads), blocks_each * gpu.multiprocessors());
  return {kernel, {blocks}, {block_threads}, std::move(arguments), sum_bytes};
}

double* parts_of_a_sum(Mirror& mirror) {
  return mirror.scratch<double>(Count{many_blocks} * mirror.gpu().multiprocessors());
}

SumScratch sum_scratch(Mirror& mirror) {
  return {parts_of_a_sum(mirror), mirror.scratch<unsigned>(1)};
}

Launch reduction(const Gpu& gpu, const char* kernel, int pairs, std::vector<Argument> arguments) {
  return strided(gpu, kernel, pieces(pairs, 2), 2 * few_blocks, std::move(arguments));
}

/// One kernel on several grids, where the size is enough to tell them apart.
std::vector<Fused> on_each_grid(const Gpu& gpu, const char* kernel, int pairs,
                                const std::vector<Argument>& arguments) {
  std::vector<Fused> all;
  for (const int blocks_each : {few_blocks, many_blocks}) {
    const Launch launch = strided(gpu, kernel, pieces(pairs, 2), blocks_each, arguments);
    if (all.empty() || all.back().launches[0].grid.x != launch.grid.x)
      all.push_back({"a grid of " + std::to_string(launch.grid.x), {launch}});
  }
  return all;
}

/// For kernels that wait for the one before them. Letting them start early can gain or lose.
void add_with_each_edge(const Gpu& gpu, Fused fused, std::vector<Fused>& all) {
  all.push_back(fused);
  if (!gpu.has_programmatic_launch()) return;
  fused.description += ", programmatic";
  for (std::size_t k = 1; k < fused.launches.size(); ++k) fused.launches[k].is_programmatic = true;
  all.push_back(std::move(fused));
}

Cg mirror_cg(Mirror& mirror, Count n, CgVectors& host) {
  return {pairs_in(n),
          mirror.of(host.x, n),
          mirror.of(host.r, n),
          mirror.of(host.p, n),
          mirror.of(host.q, n),
          mirror.of(&host.rr, 1),
          mirror.scratch<double>(1),
          mirror.scratch<double>(1),
          parts_of_a_sum(mirror),
          parts_of_a_sum(mirror)};
}

struct Product {
  Launch loop;
  const char* kernel;
  Count threads;
  const char* iteration_in_one_block;
  Argument matrix;
};

Versions cg_iteration(Mirror& mirror, const Cg& cg, const Product& product) {
  constexpr int most_pairs_for_one_block = 8192;
  const Gpu& gpu = mirror.gpu();
  const int pairs = cg.pairs;
  const SumScratch scratch = sum_scratch(mirror);
  auto* beta = mirror.scratch<double>(1);
  Versions versions{
      {product.loop,
       reduction(gpu, "alpha_loop", pairs, {pairs, cg.p, cg.q, scratch, cg.rr, cg.alpha}),
       over("step_loop", pairs, {pairs, cg.x, 1.0, cg.alpha, cg.p}),
       over("step_loop", pairs, {pairs, cg.r, -1.0, cg.alpha, cg.q}),
       reduction(gpu, "beta_loop", pairs, {pairs, cg.r, scratch, cg.rr, beta}),
       over("direction_loop", pairs, {pairs, cg.p, cg.r, beta})}};
  const Launch first =
      strided(gpu, product.kernel, product.threads, few_blocks, {cg, product.matrix});
  add_with_each_edge(gpu,
                     {"three kernels",
                      {first, strided(gpu, "cg_residual", pairs, few_blocks, {cg, first.grid.x}),
                       strided(gpu, "cg_direction", pairs, few_blocks, {cg})}},
                     versions.by_hand);
  if (pairs <= most_pairs_for_one_block)
    versions.by_hand.push_back(
        {"one block",
         {{product.iteration_in_one_block, {1}, {1024}, {cg, product.matrix}, sum_bytes}}});
  return versions;
}

}  // namespace

void* Mirror::add(std::size_t bytes, const void* from, void* to) {
  pieces_.push_back({gpu_.allocate(bytes), bytes, from, to});
  return pieces_.back().device.get();
}

void Mirror::upload() const {
  for (const Piece& piece : pieces_) {
    if (piece.from) gpu_.upload(piece.device.get(), piece.from, piece.bytes);
  }
}

void Mirror::download() const {
  for (const Piece& piece : pieces_) {
    if (piece.to) gpu_.download(piece.to, piece.device.get(), piece.bytes);
  }
}

Versions chain(Mirror& mirror, const ChainArrays& arrays, bool kept, double& sum) {
  const Gpu& gpu = mirror.gpu();
  const int pairs = pairs_in(arrays.n);
  const auto between = [&](double* host) {
    return kept ? mirror.of(host, arrays.n) : mirror.scratch<double>(arrays.n);
  };
  const double *x = mirror.of(arrays.x, arrays.n), *y = mirror.of(arrays.y, arrays.n);
  double *a = between(arrays.a), *b = between(arrays.b);
  double *c = between(arrays.c), *d = between(arrays.d);
  const SumScratch scratch = sum_scratch(mirror);
  double* result = mirror.result(sum);
  return {{over("add_scaled_loop", pairs, {pairs, a, x, 1.0, y}),
           over("multiply_loop", pairs, {pairs, b, a, x}),
           over("add_scaled_loop", pairs, {pairs, c, b, -0.5, y}),
           over("multiply_loop", pairs, {pairs, d, c, a}),
           reduction(gpu, "square_loop", pairs, {pairs, d, scratch, result})},
          kept ? on_each_grid(gpu, "chain_kept_by_hand", pairs,
                              {pairs, x, y, a, b, c, d, scratch, result})
               : on_each_grid(gpu, "chain_by_hand", pairs, {pairs, x, y, scratch, result})};
}

Versions maths(Mirror& mirror, Count n, const double* x, double* y) {
  x = mirror.of(x, n);
  y = mirror.of(y, n);
  return {{over("maths_loop", n, {static_cast<int>(n), x, y})},
          on_each_grid(mirror.gpu(), "maths_by_hand", pairs_in(n), {pairs_in(n), x, y})};
}

Versions stream(Mirror& mirror, Count n, double* a, double* b, double* c, double& dot) {
  const int pairs = pairs_in(n);
  a = mirror.of(a, n);
  b = mirror.of(b, n);
  c = mirror.of(c, n);
  const SumScratch scratch = sum_scratch(mirror);
  double* result = mirror.result(dot);
  return {{over("copy_loop", pairs, {pairs, c, a}),
           over("scale_loop", pairs, {pairs, b, stream_scalar, c}),
           over("add_scaled_loop", pairs, {pairs, c, a, 1.0, b}),
           over("add_scaled_loop", pairs, {pairs, a, b, stream_scalar, c}),
           reduction(mirror.gpu(), "dot_loop", pairs, {pairs, a, b, scratch, result})},
          on_each_grid(mirror.gpu(), "stream_by_hand", pairs,
                       {pairs, stream_scalar, a, b, c, scratch, result})};
}

Versions triad(Mirror& mirror, Count n, double* a, const double* b, const double* c) {
  const int pairs = pairs_in(n);
  a = mirror.of(a, n);
  b = mirror.of(b, n);
  c = mirror.of(c, n);
  return {{over("add_scaled_loop", pairs, {pairs, a, b, stream_scalar, c})},
          on_each_grid(mirror.gpu(), "triad_by_hand", pairs, {pairs, stream_scalar, a, b, c})};
}

Versions launches(Mirror& mirror, Count n, double* p, double* q) {
  const int size = static_cast<int>(n);
  p = mirror.of(p, n);
  q = mirror.of(q, n);
  Versions versions;
  for (int step = 0; step < launch_count; step += 2) {
    versions.loops.push_back(over("mean_loop", n, {size, p, q}));
    versions.loops.push_back(over("mean_loop", n, {size, q, p}));
  }
  versions.by_hand = {{"one warp", {{"launches_by_hand", {1}, {32}, {size, launch_count, p, q}}}}};
  return versions;
}

Versions heat(Mirror& mirror, Count side, double* u, double* v) {
  u = mirror.of(u, side * side);
  v = mirror.of(v, side * side);
  Versions versions;
  for (int step = 0; step < heat_steps; step += 2) {
    versions.loops.push_back(over_grid("jacobi_loop", side, u, v));
    versions.loops.push_back(over_grid("jacobi_loop", side, v, u));
  }
  // Pieces overlap, so a pass cannot write the grid that it reads.
  auto* spare = mirror.scratch<double>(side * side);
  const HeatPass there{static_cast<int>(side), u, spare, v, false};
  const HeatPass back{static_cast<int>(side), spare, u, v, true};
  const auto in_strips = [&](const char* kernel, int columns, int warps_each) {
    const int strips = pieces(side, columns - 2 * heat_depth);
    const int bands = std::max(1, warps_each * mirror.gpu().multiprocessors() / strips);
    const int height = std::max(heat_depth, pieces(side, bands));
    const Extent grid{strips, pieces(side, height)};
    return Fused{"strips of " + std::to_string(columns) + " by " + std::to_string(height),
                 {{kernel, grid, {32}, {there, height}}, {kernel, grid, {32}, {back, height}}}};
  };
  versions.by_hand = {in_strips("heat_in_narrow_strips", 64, 12),
                      in_strips("heat_in_wide_strips", 128, 8)};
  const auto in_tiles = [&](const HeatPass& pass) {
    constexpr int edge_bytes = 2 * 2 * 8 * 64 * sizeof(double);  // two steps of two rows a warp
    const Extent grid{pieces(side, 64 - 2 * heat_depth), pieces(side, 32 - 2 * heat_depth)};
    return Launch{"heat_in_tiles", grid, {256}, {pass}, edge_bytes};
  };
  add_with_each_edge(mirror.gpu(), {"tiles", {in_tiles(there), in_tiles(back)}}, versions.by_hand);
  return versions;
}

Versions cg_stencil(Mirror& mirror, Count side, CgVectors& vectors) {
  constexpr int pairs_for_a_thread = 4;
  const Cg cg = mirror_cg(mirror, side * side, vectors);
  return cg_iteration(
      mirror, cg,
      {over_grid("stencil_product_loop", side, cg.p, cg.q), "cg_stencil_product",
       pieces(cg.pairs, pairs_for_a_thread), "cg_stencil_in_one_block", static_cast<int>(side)});
}

Versions cg_sparse(Mirror& mirror, const CsrArrays& matrix, CgVectors& vectors) {
  const Count entries = matrix.start[matrix.rows];
  const Csr csr{static_cast<int>(matrix.rows), mirror.of(matrix.start, matrix.rows + 1),
                mirror.of(matrix.column, entries), mirror.of(matrix.value, entries)};
  const Cg cg = mirror_cg(mirror, matrix.rows, vectors);
  const Count threads = matrix.rows * lanes_for_a_row;
  return cg_iteration(mirror, cg,
                      {over("sparse_product_loop", threads, {csr, cg.p, cg.q}), "cg_sparse_product",
                       threads, "cg_sparse_in_one_block", csr});
}

}  // namespace sennit::bench::gpu
