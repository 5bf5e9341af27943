#include <algorithm>

#include "ir/analysis/lanes.hpp"
#include "ir/reduction.hpp"
#include "passes/passes.hpp"
#include "passes/strategy/cost.hpp"
#include "support/memory.hpp"

namespace sennit::passes {
namespace {

/// Whether a long serial loop in the body is bound by latency, since each pass needs the one
/// before. A second vector then runs almost for free.
bool waits_on_itself(const KernelStep& launch, const ir::Analysis& analysis, int lanes) {
  constexpr std::int64_t least_trips = 16;
  constexpr std::int64_t least_vectors_in_row = 32;
  constexpr std::int64_t most_local_bytes = 256;
  constexpr Id most_instrs_with_while = 64;
  const ir::Kernel& kernel = launch.kernel;
  const ir::Nesting nesting(kernel.body);
  const auto is_long_and_innermost = [&](const std::pair<Id, std::int64_t>& loop) {
    const auto start = kernel.body.begin();
    return loop.second >= least_trips &&
           std::none_of(start + loop.first + 1, start + nesting.end[loop.first],
                        [](const Instr& instr) { return ir::is_loop(instr.kind); });
  };
  const bool is_one_small_while = kernel.length() <= most_instrs_with_while &&
                                  !kernel.has(Kind::For) &&
                                  std::ranges::count(kernel.body, Kind::Loop, &Instr::kind) == 1;
  return !kernel.has_inner_loop() && kernel.scan == ir::Scan::None &&
         local_bytes(kernel) <= most_local_bytes &&
         launch.range.extent(launch.range.rank - 1) >= least_vectors_in_row * lanes &&
         (std::ranges::any_of(analysis.trip_counts, is_long_and_innermost) || is_one_small_while);
}

/// Scalar code stalls on each atomic that misses the first cache, or whose branch it guesses wrong.
/// A long vector works out all its addresses and conditions first.
bool scatters_atomics(const KernelStep& launch, const ir::Analysis& analysis,
                      const Config& config) {
  constexpr std::int64_t first_cache_bytes = 32 << 10;
  constexpr std::int64_t least_vectors_in_row = 32;
  constexpr Id most_instrs = 64;
  const ir::Kernel& kernel = launch.kernel;
  const bool branches = kernel.has(Kind::If) || kernel.has(Kind::Return);
  const auto stalls = [&](const Access& access) {
    const ir::Interval view = ir::bytes_of(launch.views[kernel.body[access.instr].imm].layout);
    const std::int64_t bytes = view.hi - view.lo;
    // Masked lanes go one at a time, so their misses of the later caches do not overlap.
    return access.atomic && !access.affine &&
           (branches ? bytes <= config.core_cache_bytes : bytes > first_cache_bytes);
  };
  return kernel.length() <= most_instrs && kernel.scan == ir::Scan::None &&
         local_bytes(kernel) == 0 &&
         launch.range.extent(launch.range.rank - 1) >= least_vectors_in_row * ir::reduction_lanes &&
         std::ranges::none_of(kernel.body, ir::is_loop, &Instr::kind) &&
         std::ranges::any_of(analysis.accesses, stalls);
}

/// Whether a serial loop takes a vector from each row of a large array. The prefetchers cannot
/// follow that, so each visit to a row should take whole cache lines.
bool walks_down_columns(const KernelStep& launch, const Config& config) {
  constexpr Id most_instrs = 64;
  const ir::Kernel& kernel = launch.kernel;
  if (!kernel.has(Kind::For) || kernel.length() > most_instrs || kernel.has_inner_loop() ||
      kernel.scan != ir::Scan::None || local_bytes(kernel) > 0 ||
      launch.range.extent(launch.range.rank - 1) < 16L * ir::reduction_lanes)
    return false;
  const ir::Lanes lanes(kernel, ir::Nesting(kernel.body), true, find_row_cuts(launch, config));
  return std::ranges::any_of(kernel.body, [&](const Instr& instr) {
    if (!ir::is_access(instr.kind) || lanes.of_address(kernel, instr) != ir::Spread::Rising)
      return false;
    const ir::Interval bytes = ir::bytes_of(launch.views[instr.imm].layout);
    const auto is_counter = [&](Id id) { return kernel.body[id].kind == Kind::For; };
    return bytes.hi - bytes.lo > config.cache_bytes / 4 &&
           std::ranges::any_of(kernel.sources_of(instr.indices().first(instr.indices().size() - 1)),
                               is_counter);
  });
}

/// The CPU cannot look past one inlined pow to the next iteration's, so it needs two at a time.
bool waits_on_maths(const KernelStep& launch, int lanes) {
  constexpr Id most_instrs = 200;
  const auto is_long = [](const Instr& instr) {
    return instr.kind == Kind::Apply && instr.op == Op::Pow;
  };
  const ir::Kernel& kernel = launch.kernel;
  return std::ranges::count_if(kernel.body, is_long) == 1 && kernel.length() <= most_instrs &&
         !kernel.has_inner_loop() && kernel.scan == ir::Scan::None &&
         launch.range.extent(launch.range.rank - 1) >= 32L * lanes;
}

/// In rows too short to align, every vector as wide as a cache line straddles two, and the last is
/// masked. A kernel that does little but load and store then runs faster on half as many lanes.
bool straddles_lines(const KernelStep& launch, const ir::Analysis& analysis, const Cost& cost,
                     const Config& config) {
  constexpr double most_cycles_per_access = 2;
  const int lanes = vector_lanes(launch.kernel, config);
  return config.has_vector_code && config.vector_bits >= 8 * cache_line_bytes &&
         launch.range.rank > 1 && !launch.kernel.has_inner_loop() && cost.row < 2L * lanes &&
         cost.row % lanes != 0 &&
         cost.on_floats <= most_cycles_per_access * static_cast<double>(analysis.accesses.size());
}

/// More than a register holds unrolls the loop.
int choose_lanes(const KernelStep& launch, const ir::Analysis& analysis, const Cost& cost,
                 const Config& config) {
  const ir::Kernel& kernel = launch.kernel;
  const auto asked = config.knobs.get(launch.site, Knob::Lanes);
  if (asked && !cost.must_be_scalar && kernel.scan == ir::Scan::None)
    return std::min(static_cast<int>(*asked),
                    kernel.has_inner_loop() ? ir::inner_lanes : ir::reduction_lanes);
  if (!cost.must_be_scalar && scatters_atomics(launch, analysis, config))
    return ir::reduction_lanes;
  if (cost.as_vector > cost.as_scalar) return 1;
  if (walks_down_columns(launch, config)) return ir::reduction_lanes;
  const int lanes = vector_lanes(kernel, config);
  if (straddles_lines(launch, analysis, cost, config)) return lanes / 2;
  return waits_on_itself(launch, analysis, lanes) || waits_on_maths(launch, lanes)
             ? std::min(2 * lanes, ir::reduction_lanes)
             : lanes;
}

/// Whether its Ordering leaves threads nothing worth sharing out.
bool orders_all(const KernelStep& launch, const Cost& cost, const Config& config) {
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

/// The guess is high, since too many threads cost microseconds, and too few may cost hours.
double guess_cycles(const CallbackStep& native) {
  constexpr double cycles_per_element = 4;
  constexpr double least_cycles = 1e6;
  std::int64_t elements = native.range.size();
  for (const ir::ViewBinding& view : native.views)
    elements = std::max(elements, view.layout.size());
  return std::max(least_cycles, cycles_per_element * static_cast<double>(elements));
}

void choose_for_kernel(KernelStep& launch, const Config& config) {
  // A zero-fill is compiled only if it becomes a stage of a pipeline.
  const bool is_fill = launch.role == Role::Fill && launch.range.rank > 0;
  if (launch.range.size() == 0 || !(launch.is_compiled() || is_fill)) return;
  const ir::Analysis analysis = launch.analyse();
  const Cost cost = estimate_cost(launch, analysis, config, find_row_cuts(launch, config));
  launch.strategy = {
      .lanes = choose_lanes(launch, analysis, cost, config),
      .tasks_per_thread = static_cast<int>(config.knobs.get(launch.site, Knob::Grain).value_or(0)),
      .cycles = cost.best() * static_cast<double>(launch.range.size()),
      .cost_depends_on_data = cost.depends_on_data,
      .serial = !launch.kernel.texts.empty() || orders_all(launch, cost, config)};
  if (launch.kernel.scan != ir::Scan::None) plan_scan(launch, config);
}

}  // namespace

void choose_strategy(Fused& schedule) {
  for_each_launch<KernelStep>(
      schedule.steps, [&](KernelStep& launch) { choose_for_kernel(launch, schedule.config); });
  for_each_launch<CallbackStep>(schedule.steps, [&](CallbackStep& launch) {
    if (launch.role == Role::Native && launch.range.size() > 0)
      launch.strategy.cycles = guess_cycles(launch);
  });
}

}  // namespace sennit::passes
