// How deep a pipeline may grow, and how it is cut, given the caches and the threads.
#include <algorithm>
#include <map>

#include "passes/pipeline/chain.hpp"
#include "support/rounding.hpp"

namespace sennit::passes {
namespace {

using Link = Chain::Link;

constexpr int default_depth = 32;
/// Enough work to hide the cost of a call, and little enough for a first-level cache.
constexpr std::int64_t tile_bytes = 32 << 10;
/// With many arrays, those bytes may be too few iterations for that.
constexpr std::int64_t least_steps_in_call = 1024;
/// Of each array in a strip: enough for the prefetchers to get going. To beat whole rows in the
/// shared cache takes twice that.
constexpr std::int64_t least_run_bytes = 4096;
constexpr std::int64_t max_bands_per_thread = 4;
/// Bands beyond one for each thread even out the load, but each adds a wedge, which cannot roll.
constexpr std::int64_t spreads_in_spare_band = 32;
constexpr double max_share_idle = 0.25;
constexpr double cycles_per_tile = 60;
/// With fewer rows for each thread, one extra row on some threads unbalances the load too much.
constexpr std::int64_t least_uneven_rows_per_thread = 8;

std::int64_t width(ir::Interval interval) { return interval.hi - interval.lo; }

/// One buffer, as the full-sized stages use it.
struct Array {
  void add(const AxisAccess& access, const Link& link) {
    constexpr std::int64_t most_reach = 8;
    pitch = std::max(pitch, access.wave.pitch);
    planes = std::max(planes, access.planes);
    (access.write ? is_written : is_read) = true;
    if (access.wave.pitch == 0) return;
    const std::int64_t reach = ceil_div(width(access.wave.first), access.wave.pitch);
    places = places.joined({link.wave.lag + 1 - std::min(reach, most_reach), link.wave.lag + 1});
  }

  std::int64_t pitch = 0;
  std::int64_t planes = 1;
  ir::Interval places;  // how long one row stays in use
  bool is_written = false, is_read = false;
};

/// What the choices below depend on.
struct Measures {
  Measures(std::span<const Link> links, const Schedule& schedule)
      : budget(schedule.config.core_cache_bytes / 2),
        shared_cache_bytes(schedule.config.cache_bytes) {
    std::map<int, Array> by_buffer;
    for (const Link& link : links) {
      if (site == every_site) site = link.sweep->launch->site;
      if (link.core.empty()) continue;
      add(link);
      if (link.sweep->thin || link.wave.dimension < 0) continue;
      add_full_sized(link);
      for (const AxisAccess& access : link.accesses) by_buffer[access.buffer].add(access, link);
    }
    if (places.empty()) places = strip_places = {0, 1};
    if (depth == 0) work = places;
    for (const auto& [buffer, array] : by_buffer) {
      const BufferInfo& info = schedule.buffers[buffer];
      row_bytes += array.pitch * array.planes;
      bytes_in_use += array.pitch * array.planes * width(array.places);
      arrays += array.pitch > 0 ? array.planes : 0;
      may_roll |= info.is_scratch() && array.is_written && array.is_read;
    }
    row_bytes = std::max<std::int64_t>(row_bytes, 1);
    bytes_in_use = std::max(bytes_in_use, row_bytes);
  }

  void add(const Link& link) {
    places = places.joined({link.wave.lag + link.core.lo, link.wave.lag + link.core.hi});
    strip_places = strip_places.joined({link.strip.lag, link.strip.lag + link.strip.steps});
    spread = std::max(spread, link.wave.lag - link.wave.back);
    grain = std::max(grain, link.wave.grain);
    strip_grain = std::max(strip_grain, link.strip.grain);
    threads = std::max(threads, link.sweep->launch->strategy.threads);
  }

  void add_full_sized(const Link& link) {
    ++depth;
    const std::int64_t middle = (link.wave.lag + link.wave.back) / 2;
    work = work.joined({middle, middle + link.wave.steps});
    skews = skews.joined({link.strip.lag, link.strip.lag + 1});
    row_steps = std::max(row_steps, link.strip.steps);
  }

  /// Whether each thread's share stays in its own cache anyway.
  [[nodiscard]] bool is_resident() const { return width(work) / threads <= 2 * budget / row_bytes; }
  [[nodiscard]] bool whole_rows_fit_some_cache() const {
    return bytes_in_use <= std::max(budget, shared_cache_bytes / 4 / threads);
  }

  /// The widest strip whose part of those rows fits the cache; 0 if it would be too narrow to pay.
  [[nodiscard]] std::int64_t strip_that_fits() const {
    const std::int64_t column_bytes = std::max<std::int64_t>(row_bytes / row_steps, 1);
    // Only whole rows roll, and that spares more traffic than strips would.
    if (may_roll && whole_rows_fit_some_cache()) return 0;
    const std::int64_t columns = budget / std::max<std::int64_t>(bytes_in_use / row_steps, 1);
    const std::int64_t least_run =
        whole_rows_fit_some_cache() ? 2 * least_run_bytes : least_run_bytes;
    const bool pays = columns >= width(skews) && columns * column_bytes >= least_run * arrays;
    return row_steps > 1 && pays ? columns : 0;
  }

  [[nodiscard]] std::int64_t strips() const {
    const std::int64_t fitting = strip_that_fits();
    return fitting > 0 ? ceil_div(row_steps, fitting) : 1;
  }
  /// Where many stages take turns on rows that crowd a core's own cache, small tiles keep little
  /// there, and only break up the runs that the prefetchers follow.
  [[nodiscard]] std::int64_t rows_in_tile() const {
    const bool is_crowded = may_roll && depth > 3 && bytes_in_use > budget / 2 && strips() == 1;
    const std::int64_t bytes =
        is_crowded ? std::min(4 * budget, shared_cache_bytes / 8 / threads) : tile_bytes * strips();
    const std::int64_t for_each_call =
        std::min(least_steps_in_call / row_steps, budget / row_bytes);
    return round_up(std::max<std::int64_t>({bytes / row_bytes, for_each_call, 1}), grain);
  }

  int site = every_site;
  std::int64_t budget;
  std::int64_t shared_cache_bytes;
  ir::Interval places, strip_places;
  ir::Interval work;  // the places where the full-sized stages are
  ir::Interval skews;
  std::int64_t spread = 0, grain = 1, strip_grain = 1;
  std::int64_t row_bytes = 0;     // of all arrays together
  std::int64_t bytes_in_use = 0;  // at one place of the wave
  std::int64_t row_steps = 1, arrays = 0;
  int depth = 0, threads = 1;
  bool may_roll = false;
};

/// A stage that covers only some of the bands runs on only some of the threads.
bool leaves_threads_idle(std::span<const Link> links, const Measures& measures) {
  double total = 0;
  double idle = 0;
  for (const Link& link : links) {
    const Strategy& strategy = link.sweep->launch->strategy;
    const auto steps = static_cast<double>(link.wave.steps);
    const double stretch = static_cast<double>(width(measures.work)) / steps;
    const double in_core = static_cast<double>(std::max<std::int64_t>(width(link.core), 0)) / steps;
    total += strategy.cycles;
    idle += strategy.cycles * in_core * (std::clamp<double>(stretch, 1, strategy.threads) - 1);
    idle += strategy.cycles * (1 - in_core) * (strategy.threads - 1);
  }
  return idle > max_share_idle * total;
}

/// As when a long loop over particles would advance in step with a grid's rows.
bool has_tiny_tiles(std::span<const Link> links, const Measures& measures) {
  double work = 0;
  double calls = 0;
  for (const Link& link : links) {
    work += link.sweep->launch->strategy.cycles;
    calls += static_cast<double>(ceil_div(link.wave.steps, measures.rows_in_tile()));
  }
  return !measures.is_resident() && calls * cycles_per_tile > work / 2;
}

std::vector<std::int64_t> choose_seams(const Measures& measures, const Config& config) {
  const std::int64_t least_band =
      round_up(std::max<std::int64_t>(measures.spread, 1), measures.grain);
  const std::int64_t room = width(measures.work) / least_band;
  std::int64_t bands = measures.threads;
  if (measures.threads > 1 && !measures.is_resident()) {
    bands *= std::clamp<std::int64_t>(room / measures.threads / spreads_in_spare_band, 1,
                                      max_bands_per_thread);
  }
  bands = std::min(config.knobs.get(measures.site, Knob::Bands).value_or(bands), room);
  std::vector<std::int64_t> seams;
  for (std::int64_t k = 1; k < bands; ++k) {
    seams.push_back(
        round_down(measures.work.lo + width(measures.work) / bands * k, measures.grain));
  }
  return seams;
}

}  // namespace

std::string why_not_worth_pipelining(std::span<const Link> links, const Schedule& schedule) {
  const Config& config = schedule.config;
  const Measures measures(links, schedule);
  const auto depth = config.knobs.get(measures.site, Knob::Depth);
  if (measures.depth > depth.value_or(default_depth) || links.size() > max_stages) {
    return "the pipeline is as deep as it may be";
  }
  if (depth) return {};
  // A wedge runs on one thread, and in the cache it must pay for itself by saving barriers alone.
  const std::int64_t spreads_per_band = measures.depth <= 2 ? 2 : measures.is_resident() ? 16 : 4;
  if (measures.threads > 1 &&
      measures.spread > width(measures.work) / measures.threads / spreads_per_band) {
    return "the threads' bands would be too narrow";
  }
  const std::int64_t rows = width(measures.work);
  if (measures.depth > 0 && rows % measures.threads != 0 &&
      rows < least_uneven_rows_per_thread * measures.threads) {
    return "the first dimension is too short to share out among the threads";
  }
  if (has_tiny_tiles(links, measures)) return "their shapes differ too much";
  if (leaves_threads_idle(links, measures))
    return "their ranges differ enough to leave threads idle";
  const bool fits = measures.whole_rows_fit_some_cache() || measures.strip_that_fits() > 0;
  return fits || measures.is_resident() || measures.depth <= 2
             ? ""
             : "more of them at once would not fit in the cache";
}

Wavefront choose_tiles(std::span<const Link> links, const Schedule& schedule) {
  const Config& config = schedule.config;
  const Measures measures(links, schedule);
  Wavefront front{.stages = {links.begin(), links.end()},
                  .passes = links.back().pass + 1,
                  .places = {round_down(measures.places.lo, measures.grain), measures.places.hi},
                  .strip_places = {round_down(measures.strip_places.lo, measures.strip_grain),
                                   measures.strip_places.hi},
                  .spread = measures.spread,
                  .seams = choose_seams(measures, config)};
  const auto asked = [&](Knob knob) { return config.knobs.get(measures.site, knob); };
  front.threads = std::min(asked(Knob::Bands) ? config.threads : measures.threads,
                           static_cast<int>(front.seams.size()) + 1);

  const std::int64_t all_columns = width(front.strip_places);
  std::int64_t rows = width(front.places);
  std::int64_t columns = all_columns;
  if (!measures.is_resident()) {
    columns = ceil_div(all_columns, measures.strips());
    rows = measures.rows_in_tile();
  }
  if (const auto given = asked(Knob::Rows)) rows = std::min(*given, width(front.places));
  if (const auto given = asked(Knob::Columns)) columns = std::min(*given, all_columns);
  const auto is_native = [](const Link& link) { return link.sweep->launch->role == Role::Native; };
  front.may_run_in_order =
      (config.replays || front.passes > 1) && std::ranges::none_of(links, is_native) &&
      std::ranges::none_of(std::array{Knob::Depth, Knob::Rows, Knob::Columns, Knob::Bands},
                           [&](Knob knob) { return asked(knob).has_value(); }) &&
      width(measures.work) <= 2 * config.cache_bytes / measures.row_bytes;
  front.rows = round_up(rows, measures.grain);
  front.columns = round_up(columns, measures.strip_grain);
  return front;
}

}  // namespace sennit::passes
