#include <algorithm>
#include <bit>
#include <map>

#include "ir/lanes.hpp"
#include "ir/reduction.hpp"
#include "passes/cost.hpp"
#include "passes/passes.hpp"
#include "support/memory.hpp"

namespace sennit::passes {
namespace {

void mark_read_only(Launch& launch, const ir::Analysis& analysis) {
  for (std::size_t v = 0; v < launch.views.size(); ++v) {
    const ir::ViewBinding& view = launch.views[v];
    launch.kernel.views[v].read_only =
        std::ranges::none_of(analysis.accesses, [&](const ir::Access& access) {
          return access.write && (launch.kernel.body[access.instr].imm == v ||
                                  (access.buffer == view.buffer &&
                                   access.hull.overlaps(ir::bytes_of(view.layout))));
        });
  }
}

bool starts_rows_on_lines(const ir::Access& store, const Launch& launch, const Schedule& schedule) {
  const auto on_line = [](std::int64_t bytes) { return bytes % cache_line_bytes == 0; };
  return !launch.kernel.has_segments() && schedule.buffers[store.buffer].aligned &&
         on_line(store.first.lo) &&
         std::all_of(store.step.begin(), store.step.begin() + launch.range.rank - 1, on_line);
}

bool is_at_own_indices(const ir::Access& access, const Launch& launch) {
  const ir::Kernel& kernel = launch.kernel;
  const auto indices = kernel.body[access.instr].indices();
  if (std::ssize(indices) != kernel.rank ||
      !kernel.views[kernel.body[access.instr].imm].unit_stride)
    return false;
  for (std::size_t d = 0; d < indices.size(); ++d) {
    if (kernel.body[indices[d]].kind != ir::Kind::Index || kernel.body[indices[d]].imm != d)
      return false;
  }
  return true;
}

/// A vector that straddles two cache lines costs two. A reduction's vectors are fixed by its range.
void mark_aligning(Launch& launch, const ir::Analysis& analysis, const Schedule& schedule) {
  // It costs a masked vector a row, for all the accesses, and spares only the few that are in step.
  const auto moves = [&](const ir::Access& access) {
    return !access.affine || access.step[launch.range.rank - 1] != 0;
  };
  const std::int64_t least_vectors = 4 + 2 * std::ranges::count_if(analysis.accesses, moves);
  if (!launch.results.empty() ||
      launch.range.extent(launch.range.rank - 1) < least_vectors * launch.strategy.lanes)
    return;
  const auto store = std::ranges::find_if(analysis.accesses, [&](const ir::Access& access) {
    return access.write && !access.atomic && is_at_own_indices(access, launch);
  });
  if (store == analysis.accesses.end() || starts_rows_on_lines(*store, launch, schedule)) return;
  launch.kernel.views[launch.kernel.body[store->instr].imm].aligning = true;
}

/// Whether `store` is the only access to its buffer, and writes aligned vectors in order.
bool can_stream(const ir::Access& store, const Launch& launch, const ir::Analysis& analysis,
                const Schedule& schedule) {
  const ir::Kernel& kernel = launch.kernel;
  const bool aligned = std::ranges::any_of(kernel.views, &ir::ViewParam::aligning)
                           ? kernel.views[kernel.body[store.instr].imm].aligning
                           : store.dense && starts_rows_on_lines(store, launch, schedule);
  return store.write && store.exact && store.certain && aligned &&
         store.step[launch.range.rank - 1] == store.first.hi - store.first.lo &&
         std::ranges::count(analysis.accesses, store.buffer, &ir::Access::buffer) == 1;
}

/// An ordinary store first reads its line from memory. That is wasted when the kernel touches so
/// much that the line will have left the cache before anything uses it.
void mark_streaming(Launch& launch, const ir::Analysis& analysis, const Schedule& schedule) {
  std::map<int, std::int64_t> bytes_by_buffer;
  for (const ir::Access& access : analysis.accesses) {
    std::int64_t& bytes = bytes_by_buffer[access.buffer];
    bytes = std::max(bytes, access.hull.hi - access.hull.lo);
  }
  std::int64_t touched = 0;
  for (const auto& [buffer, bytes] : bytes_by_buffer) touched += bytes;
  const auto asked = schedule.config.knobs.get(launch.site, Knob::Streaming);
  const bool pays =
      touched > 2 * schedule.config.cache_bytes && !launch.strategy.cost_depends_on_data;
  if (asked.value_or(pays) == 0 || launch.kernel.scan != ir::Scan::None) return;
  for (const ir::Access& access : analysis.accesses) {
    const bool large = access.hull.hi - access.hull.lo > schedule.config.cache_bytes / 2;
    if ((large || asked) && can_stream(access, launch, analysis, schedule)) {
      launch.kernel.views[launch.kernel.body[access.instr].imm].streaming = true;
    }
  }
}

/// Each segment is aligned apart. That pays only for streaming, and only where comparisons alone
/// cut the rows, so that segments are few.
void mark_streaming_in_segments(Launch& launch, const ir::Analysis& analysis,
                                const Schedule& schedule) {
  const auto divides = [](const ir::Instr& instr) {
    return instr.cuts_rows() && !ir::is_comparison(instr.op);
  };
  if (std::ranges::any_of(launch.kernel.body, divides)) return;
  mark_aligning(launch, analysis, schedule);
  mark_streaming(launch, analysis, schedule);
  for (ir::ViewParam& view : launch.kernel.views) view.aligning = view.streaming;
}

/// A scalar loop has few loads in flight, and so waits on memory unless it asks ahead.
void mark_prefetched(Launch& launch, const Config& config) {
  for (const ir::Instr& instr : launch.kernel.body) {
    if (instr.kind != ir::Kind::Load || instr.indices().empty()) continue;
    const ir::Interval bytes = ir::bytes_of(launch.views[instr.imm].layout);
    const bool is_large = bytes.hi - bytes.lo > config.cache_bytes / 4;
    if (launch.kernel.body[launch.kernel.as_written(instr.indices().back())].kind ==
            ir::Kind::For &&
        config.knobs.get(launch.site, Knob::Prefetch).value_or(is_large) != 0) {
      launch.kernel.views[instr.imm].prefetched = true;
    }
  }
}

void mark_strides(Launch& launch, const ir::Analysis& analysis) {
  const ir::Lanes lanes(launch.kernel, ir::Nesting(launch.kernel.body), true);
  for (const ir::Access& access : analysis.accesses) {
    ir::Instr& instr = launch.kernel.body[access.instr];
    const bool gathers = lanes.of_address(launch.kernel, instr) == ir::Spread::Varying;
    instr.stride = static_cast<std::uint8_t>(gathers ? small_stride(access, launch) : 0);
  }
}

/// A masked load waits for its mask, which in a `while` waits for the pass before.
void mark_unguarded(Launch& launch, const ir::Analysis& analysis) {
  for (const ir::Access& access : analysis.accesses) {
    ir::Instr& instr = launch.kernel.body[access.instr];
    if (instr.kind == ir::Kind::Load)
      instr.marked = !access.certain && access.exact && access.within &&
                     launch.kernel.views[instr.imm].read_only;
  }
}

/// Whether an iteration may be done twice.
bool can_be_redone(const Launch& launch) {
  const ir::Kernel& kernel = launch.kernel;
  return launch.results.empty() && !launch.ordering &&
         std::ranges::none_of(kernel.views, &ir::ViewParam::streaming) &&
         std::ranges::none_of(kernel.body, [&](const ir::Instr& instr) {
           return instr.kind == ir::Kind::Atomic || ir::is_loop(instr.kind) ||
                  (instr.kind == ir::Kind::Load && !kernel.views[instr.imm].read_only);
         });
}

/// Enough to deserve code for their ends.
bool has_many_rows(const ir::Box& range) {
  constexpr std::int64_t least_rows = 16;
  return range.size() >= least_rows * range.extent(range.rank - 1);
}

/// Sparing a masked store takes more code, so it is for kernels with many ends.
ir::Ends choose_ends(const Launch& launch, const Config& config) {
  constexpr std::int64_t most_vectors_in_row = 128;
  const std::int64_t row = launch.range.extent(launch.range.rank - 1);
  const bool has_many_ends =
      launch.kernel.has_segments() ||
      (has_many_rows(launch.range) && row <= most_vectors_in_row * launch.strategy.lanes);
  if (!has_many_ends || !masks_are_slow(config)) return ir::Ends::Masked;
  return can_be_redone(launch) ? ir::Ends::Redone : ir::Ends::InHalves;
}

/// Each row is a block of its own, so with short ones a block's start and end are most of the work.
std::uint8_t count_used_lanes(const Launch& launch) {
  const std::int64_t row = launch.range.extent(launch.range.rank - 1);
  if (launch.results.empty() || row > ir::reduction_lanes || !has_many_rows(launch.range)) return 0;
  return std::bit_ceil(static_cast<std::uint8_t>(row));
}

/// Each pass of a long serial loop needs the one before, so a second vector would run in its
/// shadow.
bool waits_on_itself(const Launch& launch, const ir::Analysis& analysis, int lanes) {
  constexpr std::int64_t least_trips = 16;
  constexpr std::int64_t least_vectors_in_row = 32;
  constexpr std::int64_t most_local_bytes = 256;
  constexpr ir::Id most_instrs_with_while = 64;
  const ir::Kernel& kernel = launch.kernel;
  const ir::Nesting nesting(kernel.body);
  const auto is_long_and_innermost = [&](const std::pair<ir::Id, std::int64_t>& loop) {
    const auto start = kernel.body.begin();
    return loop.second >= least_trips &&
           std::none_of(start + loop.first + 1, start + nesting.end[loop.first],
                        [](const ir::Instr& instr) { return ir::is_loop(instr.kind); });
  };
  const bool is_one_small_while =
      kernel.length() <= most_instrs_with_while && !kernel.has(ir::Kind::For) &&
      std::ranges::count(kernel.body, ir::Kind::Loop, &ir::Instr::kind) == 1;
  return !kernel.has_inner_loop() && kernel.scan == ir::Scan::None &&
         local_bytes(kernel) <= most_local_bytes &&
         launch.range.extent(launch.range.rank - 1) >= least_vectors_in_row * lanes &&
         (std::ranges::any_of(analysis.trip_counts, is_long_and_innermost) || is_one_small_while);
}

/// Scalar code stalls on each atomic that misses the first cache, or whose branch it guesses wrong.
/// A long vector works out all its addresses and conditions first.
bool scatters_atomics(const Launch& launch, const ir::Analysis& analysis, const Config& config) {
  constexpr std::int64_t first_cache_bytes = 32 << 10;
  constexpr std::int64_t least_vectors_in_row = 32;
  constexpr ir::Id most_instrs = 64;
  const ir::Kernel& kernel = launch.kernel;
  const bool branches = kernel.has(ir::Kind::If) || kernel.has(ir::Kind::Return);
  const auto stalls = [&](const ir::Access& access) {
    const ir::Interval view = ir::bytes_of(launch.views[kernel.body[access.instr].imm].layout);
    const std::int64_t bytes = view.hi - view.lo;
    // Masked lanes go one at a time, so their misses of the later caches do not overlap.
    return access.atomic && !access.affine &&
           (branches ? bytes <= config.core_cache_bytes : bytes > first_cache_bytes);
  };
  return kernel.length() <= most_instrs && kernel.scan == ir::Scan::None &&
         local_bytes(kernel) == 0 &&
         launch.range.extent(launch.range.rank - 1) >= least_vectors_in_row * ir::reduction_lanes &&
         std::ranges::none_of(kernel.body, ir::is_loop, &ir::Instr::kind) &&
         std::ranges::any_of(analysis.accesses, stalls);
}

/// More than a register holds unrolls the loop.
int choose_lanes(const Launch& launch, const ir::Analysis& analysis, const Cost& cost,
                 const Config& config) {
  const ir::Kernel& kernel = launch.kernel;
  const auto asked = config.knobs.get(launch.site, Knob::Lanes);
  if (asked && !cost.must_be_scalar && kernel.scan == ir::Scan::None)
    return std::min(static_cast<int>(*asked),
                    kernel.has_inner_loop() ? ir::inner_lanes : ir::reduction_lanes);
  if (!cost.must_be_scalar && scatters_atomics(launch, analysis, config))
    return ir::reduction_lanes;
  if (cost.as_vector > cost.as_scalar) return 1;
  const int lanes = vector_lanes(kernel, config);
  return waits_on_itself(launch, analysis, lanes) ? std::min(2 * lanes, ir::reduction_lanes)
                                                  : lanes;
}

/// Whether its Ordering leaves threads nothing worth sharing out.
bool orders_all(const Launch& launch, const Cost& cost, const Config& config) {
  const Ordering& ordering = launch.ordering;
  if (!ordering || ordering.has_parts()) return false;
  if (launch.kernel.scan != ir::Scan::None || (launch.end && !launch.results.empty())) return true;
  if (ordering.free != 0) return false;
  double cycles_in_step = cost.best();
  for (int d = ordering.stepped_dimensions(); d < launch.range.rank; ++d)
    cycles_in_step *= static_cast<double>(launch.range.extent(d));
  return ordering.stepped_dimensions() == launch.range.rank ||
         cycles_in_step < 2 * config.cycles_per_thread;
}

/// Too many threads cost microseconds, and too few may cost hours.
void guess_for_native(Launch& launch, const Config& config) {
  constexpr double cycles_per_element = 4;
  constexpr double least_cycles = 1e6;
  std::int64_t elements = launch.range.size();
  for (const ir::ViewBinding& view : launch.views)
    elements = std::max(elements, view.layout.size());
  launch.strategy = {
      .threads = static_cast<int>(std::min<std::int64_t>(config.threads, launch.range.size())),
      .cycles = std::max(least_cycles, cycles_per_element * static_cast<double>(elements))};
}

}  // namespace

void choose_strategy(Launch& launch, const Schedule& schedule) {
  if (launch.range.size() == 0) return;
  if (launch.role == Role::Native) guess_for_native(launch, schedule.config);
  if (!launch.is_compiled()) return;
  const ir::Analysis analysis = launch.analyse();
  mark_read_only(launch, analysis);
  const Cost cost = estimate_cost(launch, analysis, schedule.config);
  launch.strategy = {
      .lanes = choose_lanes(launch, analysis, cost, schedule.config),
      .tasks_per_thread =
          static_cast<int>(schedule.config.knobs.get(launch.site, Knob::Grain).value_or(0)),
      .cycles = cost.best() * static_cast<double>(launch.range.size()),
      .cost_depends_on_data = cost.depends_on_data,
      .serial = !launch.kernel.texts.empty() || orders_all(launch, cost, schedule.config)};
  if (launch.strategy.lanes == 1 || launch.kernel.has_inner_loop()) {
    mark_prefetched(launch, schedule.config);
  } else {
    mark_strides(launch, analysis);
    mark_unguarded(launch, analysis);
    if (launch.kernel.has_segments()) {
      mark_streaming_in_segments(launch, analysis, schedule);
    } else {
      mark_aligning(launch, analysis, schedule);
      mark_streaming(launch, analysis, schedule);
    }
    launch.kernel.ends = choose_ends(launch, schedule.config);
  }
  if (!schedule.config.gpu) launch.kernel.used_lanes = count_used_lanes(launch);
  if (launch.kernel.scan != ir::Scan::None) plan_scan(launch, schedule.config);
}

}  // namespace sennit::passes
